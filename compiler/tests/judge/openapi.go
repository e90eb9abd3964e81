package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	fakediscovery "k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/openapi"
	"k8s.io/kube-openapi/pkg/spec3"
)

// openAPI has the documents from which the mutating plugin learns how lists merge, by URL path.
type openAPI map[string]openapi.GroupVersion

func (documents openAPI) Paths() (map[string]openapi.GroupVersion, error) {
	return documents, nil
}

type document struct {
	path string
	text func() ([]byte, error)
}

func (d document) Schema(string) ([]byte, error) { return d.text() }
func (d document) ServerRelativeURL() string     { return d.path }

// readOpenAPI takes a folder of files with names like `apis__apps__v1_openapi.json`.
func readOpenAPI(folder string) (openAPI, error) {
	files, err := os.ReadDir(folder)
	documents := openAPI{}
	for _, file := range files {
		path := strings.ReplaceAll(strings.TrimSuffix(file.Name(), "_openapi.json"), "__", "/")
		if !strings.Contains(path, "/v") {
			continue
		}
		documents[path] = document{path, sync.OnceValues(func() ([]byte, error) {
			return readSchemas(filepath.Join(folder, file.Name()))
		})}
	}
	return documents, err
}

// readSchemas leaves out the endpoints, which each new plugin would parse in vain.
func readSchemas(file string) ([]byte, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var schemas struct {
		Components json.RawMessage `json:"components"`
	}
	if err := json.Unmarshal(text, &schemas); err != nil {
		return nil, err
	}
	return json.Marshal(schemas)
}

// addCRDs publishes one document for each group and version, as the server does.
func (documents openAPI) addCRDs(crds []*crdv1.CustomResourceDefinition) {
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			path := "apis/" + crd.Spec.Group + "/" + version.Name
			documents[path] = document{path, func() ([]byte, error) {
				return describe(crds, crd.Spec.Group, version.Name)
			}}
		}
	}
}

func describe(crds []*crdv1.CustomResourceDefinition, group, version string) ([]byte, error) {
	var parts []*spec3.OpenAPI
	for _, crd := range crds {
		if crd.Spec.Group != group || !apihelpers.HasServedCRDVersion(crd, version) {
			continue
		}
		part, err := builder.BuildOpenAPIV3(crd, version, builder.Options{})
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	merged, err := builder.MergeSpecsV3(parts...)
	if err != nil {
		return nil, err
	}
	return json.Marshal(merged)
}

// withOpenAPI adds the documents to a fake client, which has none. Pass its `Discovery` method,
// whose result has another type in each release.
func withOpenAPI[D any](base *fake.Clientset, discovery func() D, documents openAPI) client[D] {
	own := any(discovery()).(*fakediscovery.FakeDiscovery)
	return client[D]{base, any(discoveryClient{own, documents}).(D)}
}

type client[D any] struct {
	*fake.Clientset
	discovery D
}

func (c client[D]) Discovery() D { return c.discovery }

type discoveryClient struct {
	*fakediscovery.FakeDiscovery
	documents openAPI
}

func (c discoveryClient) OpenAPIV3() openapi.Client { return c.documents }
