apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: flowd-workflow-author
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [flowd.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [workflows]
  matchConditions:
    # Labels and finalizers make a workflow do nothing, and the garbage collector has to change the latter.
    # An annotation can fire a tick.
    - name: changes-what-it-does
      expression: >-
        oldObject == null || object.spec != oldObject.spec ||
        object.metadata.?annotations.orValue({}) != oldObject.metadata.?annotations.orValue({})
  variables:
    - name: account
      expression: "object.spec.?serviceAccountName.orValue('') == '' ? 'default' : object.spec.serviceAccountName"
    # An edit inherits what the workflow has remembered under the account that it had.
    - name: formerAccount
      expression: >-
        oldObject == null ? variables.account :
        oldObject.spec.?serviceAccountName.orValue('') == '' ? 'default' : oldObject.spec.serviceAccountName
  validations:
    - expression: authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(variables.account).check('impersonate').allowed()
      messageExpression: "'a Workflow acts as its ServiceAccount, and you may not impersonate ' + request.namespace + '/' + string(variables.account)"
      reason: Forbidden
    - expression: >-
        variables.formerAccount == variables.account ||
        authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(variables.formerAccount).check('impersonate').allowed()
      messageExpression: "'this Workflow has acted as ' + request.namespace + '/' + string(variables.formerAccount) + ', which you may not impersonate'"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: flowd-workflow-author
spec:
  policyName: flowd-workflow-author
  validationActions: [Deny]
