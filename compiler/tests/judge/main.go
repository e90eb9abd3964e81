// The judge runs the mutating and validating policy plugins of one Kubernetes release, without a
// server around them. It reads a question from each line of standard input, and writes the answer
// as a line of standard output.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/apiserver/pkg/util/compatibility"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/klog/v2"
)

// A question has one of its fields set.
type question struct {
	// Release asks which release this is.
	Release bool
	// Create asks whether the server would take this policy or binding.
	Create json.RawMessage
	// Install replaces all that the cluster holds.
	Install *contents
	// Mutate and Validate send a request to one of the plugins.
	Mutate, Validate *request
}

type answer struct {
	Release string `json:"release,omitempty"`
	// Refusal is the server's no.
	Refusal  string   `json:"refusal,omitempty"`
	Object   any      `json:"object,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

type judge struct {
	builtinSchemas openAPI
	cluster        *cluster
}

// An error means that the question could not be put, and is never the server's answer.
func (j *judge) answer(asked question) (answer, error) {
	switch {
	case asked.Release:
		version := compatibility.DefaultBuildEffectiveVersion().BinaryVersion()
		return answer{Release: fmt.Sprintf("%d.%d", version.Major(), version.Minor())}, nil
	case asked.Create != nil:
		return refusing(surviving(func() error { return validatePolicy(asked.Create) })), nil
	case asked.Install != nil:
		return j.install(asked.Install)
	case j.cluster == nil:
		return answer{}, errors.New("nothing is installed")
	case asked.Mutate != nil:
		return j.cluster.mutate(asked.Mutate)
	case asked.Validate != nil:
		return j.cluster.validate(asked.Validate)
	default:
		return answer{}, errors.New("the question is empty")
	}
}

func (j *judge) install(wanted *contents) (answer, error) {
	if j.cluster != nil {
		j.cluster.stop()
		j.cluster = nil
	}
	cluster, err := newCluster(wanted, j.builtinSchemas)
	if err != nil {
		return answer{}, err
	}
	if refusal := cluster.start(wanted.AdmissionConfiguration); refusal != nil {
		cluster.stop()
		return refusing(refusal), nil
	}
	j.cluster = cluster
	return answer{}, nil
}

// surviving turns a panic into a refusal, as the server's request handler does.
func surviving(handle func() error) (refusal error) {
	defer func() {
		if cause := recover(); cause != nil {
			refusal = fmt.Errorf("the request handler panics: %v", cause)
		}
	}()
	return handle()
}

func refusing(reason error) answer {
	if reason == nil {
		return answer{}
	}
	return answer{Refusal: reason.Error()}
}

func run() error {
	openAPIFolder := flag.String("openapi", "", "the release's folder `api/openapi-spec/v3`")
	flag.Func("feature-gates", "as for kube-apiserver", utilfeature.DefaultMutableFeatureGate.Set)
	flag.Parse()
	klog.SetLogger(logr.Discard())

	schemas, err := readOpenAPI(*openAPIFolder)
	if err != nil {
		return err
	}
	judge := judge{builtinSchemas: schemas}
	questions := json.NewDecoder(os.Stdin)
	questions.DisallowUnknownFields()
	answers := json.NewEncoder(os.Stdout)
	for {
		var asked question
		if err := questions.Decode(&asked); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		given, err := judge.answer(asked)
		if err != nil {
			return err
		}
		if err := answers.Encode(given); err != nil {
			return err
		}
	}
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "judge:", err)
		os.Exit(1)
	}
}
