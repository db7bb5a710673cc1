# Follows `ref`, which is written in the namespace `from` and should name a core object of this `kind`.
- id: out
  let:
    namespace: ${{ ref.namespace ?? from }}
    key: ${{ namespace }}/${{ ref.name }}
    rightKind: ${{ ref.group == "" && ref.kind == kind }}
    permitted: ${{ namespace == from || from + " " + key in granted || from + " " + namespace + "/" in granted }}
