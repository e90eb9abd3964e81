package main

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/warning"
)

// How long the caches of a new cluster may take to fill, on a busy machine.
const warmUp = 2 * time.Minute

type request struct {
	Endpoint        endpoint
	Operation       admission.Operation
	Namespace, Name string
	User            user.DefaultInfo
	DryRun          bool
	// Each of these may be left out.
	Object, OldObject, NamespaceObject json.RawMessage
}

type plugin func(context.Context, admission.Attributes, admission.ObjectInterfaces) error

func (c *cluster) mutate(sent *request) (answer, error) {
	return c.send(sent, c.plugins.(admission.MutationInterface).Admit)
}

func (c *cluster) validate(sent *request) (answer, error) {
	return c.send(sent, c.plugins.(admission.ValidationInterface).Validate)
}

func (c *cluster) send(sent *request, run plugin) (answer, error) {
	if sent.NamespaceObject != nil {
		namespace, err := decodeCached(sent.NamespaceObject)
		if err != nil {
			return answer{}, err
		}
		if err := c.namespaces.Add(namespace); err != nil {
			return answer{}, err
		}
	}
	for deadline := time.Now().Add(warmUp); time.Now().Before(deadline); {
		given, err := c.sendOnce(sent, run)
		if !errors.Is(err, errNotReady) {
			return given, err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return answer{}, errNotReady
}

var errNotReady = errors.New("the plugins are not ready for this request")

func isNotReady(refusal error) bool {
	// Only the words tell two of these from a denial.
	return apierrors.IsServiceUnavailable(refusal) ||
		strings.Contains(refusal.Error(), "not yet ready to handle request") ||
		strings.Contains(refusal.Error(), "not yet synced to use for admission")
}

func (c *cluster) sendOnce(sent *request, run plugin) (answer, error) {
	kind := sent.Endpoint.Kind
	interfaces := &admission.RuntimeObjectInterfaces{
		ObjectCreater:            builtin,
		ObjectTyper:              builtin,
		ObjectDefaulter:          builtin,
		ObjectConvertor:          builtin,
		EquivalentResourceMapper: c.equivalents,
	}
	decode := decodeInternal
	if custom := c.customKinds[kind.GroupKind()]; custom != nil {
		interfaces.ObjectCreater = custom
		interfaces.ObjectDefaulter = custom
		interfaces.ObjectConvertor = custom
		decode = decodeCustom
	}
	attributes, err := sent.attributes(decode)
	if err != nil {
		return answer{}, err
	}

	var given answer
	ctx := warning.WithWarningRecorder(context.Background(), &given)
	if refusal := surviving(func() error { return run(ctx, attributes, interfaces) }); refusal != nil {
		if isNotReady(refusal) {
			return answer{}, errNotReady
		}
		given.Refusal = refusal.Error()
	} else if object := attributes.GetObject(); object != nil {
		given.Object, err = interfaces.ConvertToVersion(object, kind.GroupVersion())
	}
	return given, err
}

func (given *answer) AddWarning(_, text string) {
	given.Warnings = append(given.Warnings, text)
}

func (sent *request) attributes(decode func([]byte) (runtime.Object, error)) (admission.Attributes, error) {
	var object, old runtime.Object
	var err error
	if sent.Object != nil {
		if object, err = decode(sent.Object); err != nil {
			return nil, err
		}
	}
	if sent.OldObject != nil {
		if old, err = decode(sent.OldObject); err != nil {
			return nil, err
		}
	}
	to := sent.Endpoint
	return admission.NewAttributesRecord(object, old, to.Kind, sent.Namespace, sent.Name,
		to.Resource, to.Subresource, sent.Operation, options(sent.Operation), sent.DryRun, &sent.User), nil
}

func options(operation admission.Operation) runtime.Object {
	typed := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: kind}
	}
	switch operation {
	case admission.Create:
		return &metav1.CreateOptions{TypeMeta: typed("CreateOptions")}
	case admission.Update:
		return &metav1.UpdateOptions{TypeMeta: typed("UpdateOptions")}
	case admission.Delete:
		return &metav1.DeleteOptions{TypeMeta: typed("DeleteOptions")}
	default:
		return nil
	}
}
