package main

import (
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/conversion"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// customKind creates, converts and defaults the objects of one CRD.
type customKind struct {
	runtime.ObjectConvertor
	// By version.
	schemas map[string]*structural.Structural
}

func newCustomKind(crd *crdv1.CustomResourceDefinition) (*customKind, error) {
	// The judge calls no webhook.
	crd.Spec.Conversion = &crdv1.CustomResourceConversion{Strategy: crdv1.NoneConverter}
	converters, err := conversion.NewCRConverterFactory(nil, nil)
	if err != nil {
		return nil, err
	}
	converter, _, err := converters.NewConverter(crd)
	if err != nil {
		return nil, err
	}
	kind := &customKind{converter, map[string]*structural.Structural{}}
	for _, version := range crd.Spec.Versions {
		var internal apiextensions.JSONSchemaProps
		if err := builtin.Convert(version.Schema.OpenAPIV3Schema, &internal, nil); err != nil {
			return nil, err
		}
		if kind.schemas[version.Name], err = structural.NewStructural(&internal); err != nil {
			return nil, err
		}
	}
	return kind, nil
}

func (*customKind) New(kind schema.GroupVersionKind) (runtime.Object, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	return object, nil
}

func (kind *customKind) Default(object runtime.Object) {
	version := object.GetObjectKind().GroupVersionKind().Version
	defaulting.Default(object.(runtime.Unstructured).UnstructuredContent(), kind.schemas[version])
}

func decodeCustom(text []byte) (runtime.Object, error) {
	return runtime.Decode(unstructured.UnstructuredJSONScheme, text)
}
