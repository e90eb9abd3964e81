package main

import (
	"encoding/json"
	"fmt"
	"maps"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	configinstall "k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/util/compatibility"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	controlplane "k8s.io/kubernetes/pkg/controlplane/apiserver/admission"
	kubeadmission "k8s.io/kubernetes/pkg/kubeapiserver/admission"
	"k8s.io/kubernetes/pkg/kubeapiserver/admission/exclusion"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac"
)

// contents is all that a cluster holds.
type contents struct {
	Endpoints []endpoint
	CRDs      []*crdv1.CustomResourceDefinition
	// Objects are the policies and bindings, and what they read.
	Objects []json.RawMessage
	// AdmissionConfiguration is the path of the file that names folders of static manifests.
	AdmissionConfiguration string
}

type endpoint struct {
	Resource    schema.GroupVersionResource
	Subresource string
	Kind        schema.GroupVersionKind
	Namespaced  bool
}

// cluster is the two plugins, over fake clients.
type cluster struct {
	typed       *fake.Clientset
	dynamic     *dynamicfake.FakeDynamicClient
	schemas     openAPI
	mapper      *meta.DefaultRESTMapper
	equivalents runtime.EquivalentResourceRegistry
	customKinds map[schema.GroupKind]*customKind
	stopped     chan struct{}

	// Set by start.
	namespaces cache.Store
	plugins    admission.Interface
}

func newCluster(wanted *contents, builtinSchemas openAPI) (*cluster, error) {
	c := &cluster{
		typed:       fake.NewSimpleClientset(),
		schemas:     maps.Clone(builtinSchemas),
		mapper:      meta.NewDefaultRESTMapper(nil),
		equivalents: runtime.NewEquivalentResourceRegistry(),
		customKinds: map[schema.GroupKind]*customKind{},
		stopped:     make(chan struct{}),
	}
	c.serve(wanted.Endpoints)
	for _, crd := range wanted.CRDs {
		builtin.Default(crd)
		kind, err := newCustomKind(crd)
		if err != nil {
			return nil, fmt.Errorf("CRD %s: %w", crd.Name, err)
		}
		c.customKinds[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = kind
	}
	c.schemas.addCRDs(wanted.CRDs)
	for _, object := range wanted.Objects {
		if err := c.store(object); err != nil {
			return nil, fmt.Errorf("%.200s: %w", object, err)
		}
	}
	return c, nil
}

func (c *cluster) serve(endpoints []endpoint) {
	listKinds := map[schema.GroupVersionResource]string{}
	for _, each := range endpoints {
		c.equivalents.RegisterKindFor(each.Resource, each.Subresource, each.Kind)
		if each.Subresource != "" {
			continue
		}
		scope := meta.RESTScopeRoot
		if each.Namespaced {
			scope = meta.RESTScopeNamespace
		}
		c.mapper.AddSpecific(each.Kind, each.Resource, each.Resource, scope)
		listKinds[each.Resource] = each.Kind.Kind + "List"
	}
	c.dynamic = dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds)
}

func (c *cluster) store(text []byte) error {
	var header metav1.PartialObjectMetadata
	if err := json.Unmarshal(text, &header); err != nil {
		return err
	}
	kind := header.GroupVersionKind()
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	decode, tracker := decodeCached, c.typed.Tracker()
	if c.customKinds[kind.GroupKind()] != nil {
		decode, tracker = decodeCustom, c.dynamic.Tracker()
	}
	object, err := decode(text)
	if err != nil {
		return err
	}
	return tracker.Create(mapping.Resource, object, header.Namespace)
}

// start fails where the server would not start.
func (c *cluster) start(configurationFile string) error {
	names := []string{mutating.PluginName, validating.PluginName}
	configurationScheme := runtime.NewScheme()
	configinstall.Install(configurationScheme)
	configuration, err := admission.ReadAdmissionConfiguration(names, configurationFile, configurationScheme)
	if err != nil {
		return err
	}

	client := withOpenAPI(c.typed, c.typed.Discovery, c.schemas)
	caches := informers.NewSharedInformerFactory(client, 0)
	c.namespaces = caches.Core().V1().Namespaces().Informer().GetStore()
	roles := caches.Rbac().V1()
	authorizer := rbac.New(
		&rbac.RoleGetter{Lister: roles.Roles().Lister()},
		&rbac.RoleBindingLister{Lister: roles.RoleBindings().Lister()},
		&rbac.ClusterRoleGetter{Lister: roles.ClusterRoles().Lister()},
		&rbac.ClusterRoleBindingLister{Lister: roles.ClusterRoleBindings().Lister()},
	)
	initializers := admission.PluginInitializers{
		initializer.New(client, c.dynamic, caches, authorizer, utilfeature.DefaultFeatureGate,
			compatibility.DefaultBuildEffectiveVersion(), c.stopped, c.mapper),
		controlplane.NewPluginInitializer(nil, exclusion.Excluded()),
		// This one brings the loaders of static manifests.
		kubeadmission.NewPluginInitializer(),
	}

	registry := admission.NewPlugins()
	mutating.Register(registry)
	validating.Register(registry)
	if c.plugins, err = registry.NewFromPlugins(names, configuration, initializers, nil); err != nil {
		return err
	}
	caches.Start(c.stopped)
	caches.WaitForCacheSync(c.stopped)
	return nil
}

func (c *cluster) stop() {
	close(c.stopped)
}
