apiVersion: example.com/v1
kind: Site
metadata:
  name: hello
spec:
  text: Hello, world.
