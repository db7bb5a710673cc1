# The fields of the kinds whose CRDs in testscripts/fixtures take any field, as far down as the shipped workflows go.
# A name with no value may hold anything.
gateway.networking.k8s.io/v1 GatewayClass:
  spec: {controllerName, description, parametersRef: {group, kind, name, namespace}}
  status:
    conditions: &conditions [{type, status, reason, message, lastTransitionTime, observedGeneration}]
    supportedFeatures: [{name}]
gateway.networking.k8s.io/v1 Gateway:
  spec:
    gatewayClassName:
    infrastructure: {labels, annotations, parametersRef}
    allowedListeners: {namespaces: {from, selector}}
    defaultScope:
    tls:
    addresses: &addresses [{type, value}]
    listeners:
      - name:
        hostname:
        port:
        protocol:
        tls: {mode, options, certificateRefs: [{group, kind, name, namespace}]}
        allowedRoutes: {kinds: &kinds [{group, kind}], namespaces: {from, selector: &selector {matchLabels, matchExpressions}}}
  status:
    addresses: *addresses
    conditions: *conditions
    listeners: [{name, attachedRoutes, supportedKinds: *kinds, conditions: *conditions}]
gateway.networking.k8s.io/v1 HTTPRoute:
  spec:
    hostnames:
    useDefaultGateways:
    parentRefs: [&parent {group, kind, name, namespace, port, sectionName}]
    rules:
      - name:
        timeouts: {request, backendRequest}
        matches: [{method, path: {type, value}, headers: &tests [{type, name, value}], queryParams: *tests}]
        filters: &filters
          - type:
            requestHeaderModifier: &modifier {set: [{name, value}], add: [{name, value}], remove}
            responseHeaderModifier: *modifier
            requestRedirect: {scheme, hostname, port, statusCode, path: &path {type, replaceFullPath, replacePrefixMatch}}
            requestMirror:
            urlRewrite: {hostname, path: *path}
            extensionRef: {group, kind, name}
        backendRefs: [{group, kind, name, namespace, port, weight, filters: *filters}]
  status:
    parents: [{controllerName, parentRef: *parent, conditions: *conditions}]
gateway.networking.k8s.io/v1beta1 ReferenceGrant:
  spec: {from: [{group, kind, namespace}], to: [{group, kind, name}]}
apiextensions.k8s.io/v1 CustomResourceDefinition:
  spec:
    versions: [{name, served, storage, schema: {openAPIV3Schema: {type, properties}}}]

clusters.verrazzano.io/v1alpha1 OCNEOCIQuickCreate:
  spec:
    identityRef: &named {name, namespace}
    kubernetes: {clusterNetwork: {podCIDR, serviceCIDR}}
    ocne: {version, dependencies: {skipInstall}}
    privateRegistry: {url, credentialSecret: *named}
    proxy: &proxy {httpProxy, httpsProxy, noProxy}
    oci:
      region:
      compartment:
      imageId:
      sshPublicKey:
      cloudInitScript:
      network: {createVCN, vcn, subnets: [{id, role}]}
      controlPlane: {replicas, shape, ocpus, memoryGbs, bootVolumeGbs}
      workers: [{name, replicas, shape, ocpus, memoryGbs, bootVolumeGbs}]
  status: {phase}
cluster.x-k8s.io/v1beta1 Cluster:
  spec:
    paused:
    topology:
    controlPlaneEndpoint:
    clusterNetwork: {apiServerPort, serviceDomain, pods: {cidrBlocks}, services: {cidrBlocks}}
    controlPlaneRef: &reference {apiVersion, kind, name, namespace, uid, resourceVersion, fieldPath}
    infrastructureRef: *reference
cluster.x-k8s.io/v1beta1 MachineDeployment:
  spec:
    clusterName:
    replicas:
    paused:
    strategy:
    selector: *selector
    template:
      metadata:
      spec: {clusterName, version, failureDomain, bootstrap: {dataSecretName, configRef: *reference}, infrastructureRef: *reference}
addons.cluster.x-k8s.io/v1beta1 ClusterResourceSet:
  spec: {strategy, clusterSelector: *selector, resources: [{kind, name}]}
infrastructure.cluster.x-k8s.io/v1beta2 OCIClusterIdentity:
  spec: {type, principalSecret: *named, allowedNamespaces: {list, selector: *selector}}
infrastructure.cluster.x-k8s.io/v1beta2 OCICluster:
  spec:
    compartmentId:
    region:
    identityRef: *reference
    networkSpec:
      skipNetworkManagement:
      apiServerLoadBalancer:
      vcn:
        id:
        name:
        cidr:
        cidrs:
        subnets: [{id, name, role, type, cidr, dnsLabel, securityList}]
        networkSecurityGroup:
          skip:
          list:
            - id:
              name:
              role:
              egressRules:
                - egressRule:
                    <<: &rule
                      description:
                      protocol:
                      isStateless:
                      icmpOptions: {type, code}
                      tcpOptions: &ranges {destinationPortRange: {min, max}, sourcePortRange: {min, max}}
                      udpOptions: *ranges
                    destination:
                    destinationType:
              ingressRules: [{ingressRule: {<<: *rule, source, sourceType}}]
infrastructure.cluster.x-k8s.io/v1beta2 OCIMachineTemplate:
  spec:
    template:
      spec: {compartmentId, imageId, shape, bootVolumeSizeInGBs, metadata, shapeConfig: {ocpus, memoryInGBs, nvmes}}
bootstrap.cluster.x-k8s.io/v1alpha1 OCNEConfigTemplate:
  spec:
    template:
      spec: &config
        files:
        preOCNECommands:
        postOCNECommands:
        imageConfiguration: {proxy: *proxy, dependencies: {skipInstall}}
        initConfiguration: {nodeRegistration: &node {name, taints, criSocket, kubeletExtraArgs}}
        joinConfiguration: {discovery, nodeRegistration: *node}
        clusterConfiguration:
          imageRepository:
          networking:
          scheduler:
          apiServer: {certSANs, extraArgs}
          dns: {imageRepository, imageTag}
          etcd: {external, local: {imageRepository, imageTag, dataDir}}
controlplane.cluster.x-k8s.io/v1alpha1 OCNEControlPlane:
  spec:
    replicas:
    version:
    machineTemplate: {metadata, infrastructureRef: *reference}
    controlPlaneConfig: *config
    moduleOperator: &operator {enabled, image: {repository, tag, pullPolicy}, imagePullSecrets: [{name}]}
    verrazzanoPlatformOperator: *operator
