description: The networkSpec from which the provider builds a VCN.
functions:
  newVCN(name):
    $let:
      anywhere: 0.0.0.0/0
      vcn: 10.0.0.0/16
      endpoint: 10.0.0.8/29
      controlPlane: 10.0.0.0/29
      loadBalancers: 10.0.0.32/27
      workers: 10.0.64.0/20

      subnets:
        - {role: control-plane-endpoint, cidr: "${{ endpoint }}", type: public}
        - {role: control-plane, cidr: "${{ controlPlane }}", type: private}
        - {role: service-lb, cidr: "${{ loadBalancers }}", type: public}
        - {role: worker, cidr: "${{ workers }}", type: private}

      traffic:
        all: {description: All traffic, protocol: all}
        ipip: {description: Calico IP-in-IP, protocol: "4"}
        icmp: {description: Path MTU discovery, protocol: "1", icmpOptions: {type: 3, code: 4}}
        ssh: ${{ tcp("SSH", 22, 22) }}
        http: ${{ tcp("HTTP", 80, 80) }}
        bgp: ${{ tcp("Calico BGP", 179, 179) }}
        https: ${{ tcp("HTTPS", 443, 443) }}
        etcd: ${{ tcp("etcd clients", 2379, 2379) }}
        etcdPeers: ${{ tcp("etcd peers", 2380, 2380) }}
        api: ${{ tcp("Kubernetes API", 6443, 6443) }}
        kubelet: ${{ tcp("Kubelet API", 10250, 10250) }}
        nodePorts: ${{ tcp("Node ports", 30000, 32767) }}

      securityGroups:
        - role: control-plane-endpoint
          egress:
            - {allow: api, to: "${{ controlPlane }}"}
          ingress:
            - {allow: api, from: "${{ anywhere }}"}
            - {allow: icmp, from: "${{ vcn }}"}
        - role: control-plane
          egress:
            - {allow: all, to: "${{ anywhere }}"}
          ingress:
            - {allow: all, from: "${{ vcn }}"}
            - {allow: api, from: "${{ endpoint }}"}
            - {allow: api, from: "${{ controlPlane }}"}
            - {allow: api, from: "${{ workers }}"}
            - {allow: etcd, from: "${{ controlPlane }}"}
            - {allow: etcdPeers, from: "${{ controlPlane }}"}
            - {allow: bgp, from: "${{ controlPlane }}"}
            - {allow: bgp, from: "${{ workers }}"}
            - {allow: ipip, from: "${{ controlPlane }}"}
            - {allow: ipip, from: "${{ workers }}"}
            - {allow: icmp, from: "${{ vcn }}"}
            - {allow: ssh, from: "${{ anywhere }}"}
            - {allow: kubelet, from: "${{ controlPlane }}"}
        - role: worker
          egress:
            - {allow: all, to: "${{ anywhere }}"}
          ingress:
            - {allow: all, from: "${{ vcn }}"}
            - {allow: ssh, from: "${{ anywhere }}"}
            - {allow: icmp, from: "${{ vcn }}"}
            - {allow: kubelet, from: "${{ controlPlane }}"}
            - {allow: kubelet, from: "${{ workers }}"}
            - {allow: bgp, from: "${{ controlPlane }}"}
            - {allow: bgp, from: "${{ workers }}"}
            - {allow: ipip, from: "${{ controlPlane }}"}
            - {allow: ipip, from: "${{ workers }}"}
            - {allow: nodePorts, from: "${{ workers }}"}
        - role: service-lb
          egress:
            - {allow: nodePorts, to: "${{ workers }}"}
          ingress:
            - {allow: icmp, from: "${{ vcn }}"}
            - {allow: http, from: "${{ anywhere }}"}
            - {allow: https, from: "${{ anywhere }}"}

    vcn:
      name: ${{ name }}
      cidr: ${{ vcn }}
      subnets:
        - $for: subnet in subnets
          $merge: ${{ subnet }}
          name: ocne-${{ subnet.role }}
      networkSecurityGroup:
        list:
          - $for: group in securityGroups
            name: ocne-${{ group.role }}
            role: ${{ group.role }}
            egressRules:
              - $for: rule in group.egress
                egressRule:
                  $merge: ${{ traffic[rule.allow] }}
                  destination: ${{ rule.to }}
                  destinationType: CIDR_BLOCK
                  isStateless: false
            ingressRules:
              - $for: rule in group.ingress
                ingressRule:
                  $merge: ${{ traffic[rule.allow] }}
                  source: ${{ rule.from }}
                  sourceType: CIDR_BLOCK
                  isStateless: false

  tcp(description, firstPort, lastPort):
    description: ${{ description }}
    protocol: "6"
    tcpOptions:
      destinationPortRange: {min: "${{ firstPort }}", max: "${{ lastPort }}"}
