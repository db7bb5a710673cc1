description: >-
  The orders that irule.tcl carries out. Each is a verb and two arguments, with a comma after each.
  Text from a route must be in base64, and the iRule never runs it.
functions:
  # If a test fails, the next record has its turn.
  testOrders(method, headers, parameters):
    $let:
      orders:
        - {$if: "${{ method != nil }}", $value: "method,${{ toBase64(method) }},,"}
        - {$for: header in headers, $value: "${{ pairOrder('header', header) }}"}
        - {$for: parameter in parameters, $value: "${{ pairOrder('query', parameter) }}"}
    $value: ${{ join(orders) }}

  pairOrder(verb, pair): ${{ verb }},${{ toBase64(pair.name) }},${{ toBase64(pair.value) }},

  filterOrders(filters):
    $let:
      orders:
        - $for: filter in filters
          $value: |-
            ${{ headerOrders("request", filter.requestHeaderModifier) + headerOrders("response", filter.responseHeaderModifier)
                + headerOrders("request", {set: filter.urlRewrite.hostname == nil ? [] : [{name: "Host", value: filter.urlRewrite.hostname}]})
                + pathOrder(filter.urlRewrite.path) }}
    $value: ${{ join(orders) }}

  # To set a header is to remove it and then insert it. The `side` is request or response.
  headerOrders(side, edits):
    $let:
      orders:
        - $for: name in concat(edits.remove, map(edits.set, .name))
          $if: ${{ name != "" }}
          $value: ${{ side }}-remove,${{ toBase64(name) }},,
        - {$for: "header in concat(edits.set, edits.add)", $value: "${{ pairOrder(side + '-insert', header) }}"}
    $value: ${{ join(orders) }}

  # The text goes after the path's first slash. A new prefix has no slash at its end, as the rest of the path begins with one.
  pathOrder(path): |-
    ${{ if path == nil { "" }
        else if path.type == "ReplaceFullPath" { "path," + toBase64("/" + trimPrefix(path.replaceFullPath ?? "", "/")) + ",," }
        else { "prefix," + toBase64(trimSuffix("/" + trimPrefix(path.replacePrefixMatch ?? "", "/"), "/")) + ",," } }}

  redirectOrders(redirect):
    $let:
      orders:
        - {$if: "${{ redirect.scheme != nil }}", $value: "scheme,${{ toBase64(redirect.scheme) }},,"}
        - {$if: "${{ redirect.hostname != nil }}", $value: "host,${{ toBase64(redirect.hostname) }},,"}
        - ${{ pathOrder(redirect.path) }}
        - redirect,${{ int(redirect.statusCode ?? 302) }},${{ redirect.port ?? "" }},
    $value: ${{ join(orders) }}

  # The iRule draws a number, and passes over the orders of each share until the weights have used it up.
  splitOrders(shares): |-
    ${{ if isEmpty(shares) { answerOrder(500) }
        else if len(shares) == 1 { shares[0].orders }
        else { "draw," + string(sum(shares, .weight)) + ",," + join(map(shares, "share," + string(.weight) + ",," + .orders)) } }}

  poolOrder(pool): pool,${{ pool }},,

  answerOrder(status): answer,${{ status }},,
