# Five policies as a careful author would write them by hand. Their order does not matter.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: cache-images
spec:
  matchConstraints:
    resourceRules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  reinvocationPolicy: IfNeeded
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.spec.containers.transformList(n, each, each.image.startsWith('docker.io/'), JSONPatch{
            op: 'replace', path: '/spec/containers/' + string(n) + '/image', value: 'cache.example.com/' + each.image.substring(10)
          })
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cache-images
spec:
  policyName: cache-images
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: request-cpu
spec:
  matchConstraints:
    resourceRules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  reinvocationPolicy: IfNeeded
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.spec.containers.transformList(n, each, !has(each.resources.?requests.cpu), JSONPatch{
            op: 'add',
            path: '/spec/containers/' + string(n) + '/resources/requests' + (has(each.resources.requests) ? '/cpu' : ''),
            value: has(each.resources.requests) ? dyn('50m') : dyn({'cpu': '50m'})
          })
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: request-cpu
spec:
  policyName: request-cpu
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: tolerate-arm
spec:
  matchConstraints:
    resourceRules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: needed
      expression: >-
        object.spec.?tolerations.orValue([]).all(each, each.?key != optional.of('example.com/arm'))
  reinvocationPolicy: IfNeeded
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          has(object.spec.tolerations)
            ? [JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {'key': 'example.com/arm', 'operator': 'Exists'}}]
            : [JSONPatch{op: 'add', path: '/spec/tolerations', value: [{'key': 'example.com/arm', 'operator': 'Exists'}]}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: tolerate-arm
spec:
  policyName: tolerate-arm
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: default-owner
spec:
  matchConstraints:
    resourceRules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: needed
      expression: >-
        !('owner' in object.metadata.?labels.orValue({}))
  reinvocationPolicy: IfNeeded
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}])
            + [JSONPatch{op: 'add', path: '/metadata/labels/owner', value: 'platform'}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: default-owner
spec:
  policyName: default-owner
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: no-escalation
spec:
  matchConstraints:
    resourceRules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  validations:
    - message: escalation is not allowed
      expression: >-
        !object.spec.containers.exists(each, each.?securityContext.?allowPrivilegeEscalation.orValue(false))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: no-escalation
spec:
  policyName: no-escalation
  validationActions: [Deny]
