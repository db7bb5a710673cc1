# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: rabbitmq-users
spec:
  description: Keeps a user in RabbitMQ for each RabbitUser.
  params:
    url: {default: "http://rabbitmq:15672/api", description: The management API.}
  api:
    apiVersion: example.com/v1
    kind: RabbitUser
    spec:
      username: string | required=true minLength=1
      passwordSecret: string | required=true description="A Secret beside it, with the key password."
      tags: '[]string | default=[]'
  connections:
    rabbit:
      url: ${{ params.url }}
      auth: {basic: {secret: rabbitmq-admin}}
  steps:
    - id: login
      uses: get-object
      with: {apiVersion: v1, kind: Secret, name: "${{ self.spec.passwordSecret }}"}
    - id: user
      uses: http-resource
      with:
        connection: rabbit
        path: /users/${{ self.spec.username }}
        desired:
          password: ${{ fromBase64(steps.login.data.password) }}
          tags: ${{ join(self.spec.tags, ",") }}
        # RabbitMQ never shows a password, but its hash gives away one that someone has changed.
        derived: [password_hash]
