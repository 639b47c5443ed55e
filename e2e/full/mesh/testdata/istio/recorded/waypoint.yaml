# Recorded from istiod by `make test-mesh`.
configs:
  - dynamicListeners:
      - activeState:
          listener:
            address: {socketAddress: {address: 0.0.0.0, portValue: 15008}}
            connectionBalanceConfig: {exactBalance: {}}
            filterChains:
              - filters:
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      forwardClientCertDetails: FORWARD_ONLY
                      http2ProtocolOptions: {allowConnect: true, connectionKeepalive: {interval: 10s, timeout: 20s}, maxConcurrentStreams: 100}
                      httpFilters:
                        - name: waypoint_downstream_peer_metadata
                          typedConfig:
                            '@type': type.googleapis.com/udpa.type.v1.TypedStruct
                            typeUrl: type.googleapis.com/io.istio.http.peer_metadata.Config
                            value: {downstream_discovery: [{workload_discovery: {}}], shared_with_upstream: true}
                        - name: connect_authority
                          typedConfig:
                            '@type': type.googleapis.com/envoy.extensions.filters.http.set_filter_state.v3.Config
                            onRequestHeaders:
                              - formatString: {textFormatSource: {inlineString: '%REQ(:AUTHORITY)%'}}
                                objectKey: envoy.filters.listener.original_dst.local_ip
                                sharedWithUpstream: ONCE
                              - factoryKey: istio.hashable_string
                                formatString: {textFormatSource: {inlineString: '%REQ(:AUTHORITY)%'}}
                                objectKey: io.istio.connect_authority
                                sharedWithUpstream: ONCE
                              - formatString: {textFormatSource: {inlineString: '%DOWNSTREAM_REMOTE_ADDRESS%'}}
                                objectKey: envoy.filters.listener.original_dst.remote_ip
                                sharedWithUpstream: ONCE
                              - factoryKey: istio.hashable_string
                                formatString: {textFormatSource: {inlineString: '%DOWNSTREAM_PEER_URI_SAN%'}}
                                objectKey: io.istio.peer_principal
                                sharedWithUpstream: ONCE
                              - factoryKey: istio.hashable_string
                                formatString: {textFormatSource: {inlineString: '%DOWNSTREAM_LOCAL_URI_SAN%'}}
                                objectKey: io.istio.local_principal
                                sharedWithUpstream: ONCE
                        - &a5 {name: envoy.filters.http.router, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}
                      routeConfig:
                        name: default
                        virtualHosts:
                          - domains: ['*']
                            name: default
                            routes: [{match: {connectMatcher: {}}, route: {cluster: main_internal, upgradeConfigs: [{connectConfig: {}, upgradeType: CONNECT}]}}]
                      serverName: istio-envoy
                      setCurrentClientCertDetails: {dns: true, subject: true, uri: true}
                      statPrefix: connect_terminate
                      streamIdleTimeout: 0s
                      upgradeConfigs: [{upgradeType: CONNECT}]
                      useRemoteAddress: false
                name: default
                transportSocket:
                  name: tls
                  typedConfig:
                    '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
                    commonTlsContext:
                      alpnProtocols: [h2]
                      combinedValidationContext:
                        defaultValidationContext: {matchTypedSubjectAltNames: [{matcher: {prefix: 'spiffe://cluster.local/'}, sanType: URI}]}
                        validationContextSdsSecretConfig: &a30
                          name: ROOTCA
                          sdsConfig: &a1
                            apiConfigSource: {apiType: GRPC, grpcServices: [{envoyGrpc: {clusterName: sds-grpc}}], setNodeOnFirstMessageOnly: true, transportApiVersion: V3}
                            initialFetchTimeout: 0s
                            resourceApiVersion: V3
                      tlsCertificateSdsSecretConfigs: &a31
                        - name: default
                          sdsConfig: *a1
                      tlsParams: {tlsMaximumProtocolVersion: TLSv1_3, tlsMinimumProtocolVersion: TLSv1_3}
                    requireClientCertificate: true
            name: connect_terminate
      - activeState:
          listener:
            filterChainMatcher:
              matcherTree:
                customMatch:
                  name: ip
                  typedConfig:
                    '@type': type.googleapis.com/xds.type.matcher.v3.IPMatcher
                    rangeMatchers:
                      - onMatch:
                          matcher:
                            matcherTree:
                              exactMatchMap:
                                map:
                                  "80":
                                    matcher:
                                      matcherTree:
                                        exactMatchMap:
                                          map:
                                            '''h2c''': &a2
                                              action:
                                                name: inbound-vip|80|http|docs.ambient.svc.cluster.local
                                                typedConfig: {'@type': type.googleapis.com/google.protobuf.StringValue, value: inbound-vip|80|http|docs.ambient.svc.cluster.local}
                                            '''http/1.1''': *a2
                                        input: {name: application-protocol, typedConfig: {'@type': type.googleapis.com/envoy.extensions.matching.common_inputs.network.v3.ApplicationProtocolInput}}
                                      onNoMatch:
                                        action:
                                          name: inbound-vip|80|tcp|docs.ambient.svc.cluster.local
                                          typedConfig: {'@type': type.googleapis.com/google.protobuf.StringValue, value: inbound-vip|80|tcp|docs.ambient.svc.cluster.local}
                              input: &a3 {name: port, typedConfig: {'@type': type.googleapis.com/envoy.extensions.matching.common_inputs.network.v3.DestinationPortInput}}
                        ranges: [{addressPrefix: 10.96.0.32, prefixLen: 32}]
                      - onMatch:
                          matcher:
                            matcherTree:
                              exactMatchMap:
                                map:
                                  "80":
                                    action:
                                      name: inbound-vip|80|http|notes.ambient.svc.cluster.local
                                      typedConfig: {'@type': type.googleapis.com/google.protobuf.StringValue, value: inbound-vip|80|http|notes.ambient.svc.cluster.local}
                              input: *a3
                        ranges: [{addressPrefix: 10.96.0.33, prefixLen: 32}]
                      - onMatch:
                          matcher:
                            matcherTree:
                              exactMatchMap:
                                map:
                                  "80":
                                    action:
                                      name: inbound-vip|80|http|shop.ambient.svc.cluster.local
                                      typedConfig: {'@type': type.googleapis.com/google.protobuf.StringValue, value: inbound-vip|80|http|shop.ambient.svc.cluster.local}
                              input: *a3
                        ranges: [{addressPrefix: 10.96.0.34, prefixLen: 32}]
                input: {name: ip, typedConfig: {'@type': type.googleapis.com/envoy.extensions.matching.common_inputs.network.v3.DestinationIPInput}}
            filterChains:
              - filters:
                  - &a21
                    name: istio.metadata_exchange
                    typedConfig:
                      '@type': type.googleapis.com/udpa.type.v1.TypedStruct
                      typeUrl: type.googleapis.com/envoy.tcp.metadataexchange.config.MetadataExchange
                      value: {enable_discovery: true, protocol: istio-peer-exchange}
                  - &a4 {name: istio.stats, typedConfig: {'@type': type.googleapis.com/stats.PluginConfig, disableHostHeaderFallback: true, reporter: SERVER_GATEWAY}}
                  - name: toolpin-docs
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                      rules: {action: DENY, policies: {unguarded: {permissions: [{any: true}], principals: [{any: true}]}}}
                      statPrefix: toolpin.
                  - name: envoy.filters.network.tcp_proxy
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy
                      cluster: inbound-vip|80|tcp|docs.ambient.svc.cluster.local
                      statPrefix: inbound-vip|80|tcp|docs.ambient.svc.cluster.local
                name: inbound-vip|80|tcp|docs.ambient.svc.cluster.local
              - filters:
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      httpFilters:
                        - &a6
                          name: envoy.filters.http.jwt_authn
                          typedConfig:
                            '@type': type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
                            bypassCorsPreflight: true
                            providers:
                              origins-0:
                                clearRouteCache: true
                                issuer: https://idp.example
                                localJwks: {inlineString: '{"keys":[{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","x":"O2onvM62pC1io6jQKm8Nc2UyFXcd4kOmOsBIoYtZ2ik"}]}'}
                                normalizePayloadInMetadata: {spaceDelimitedClaims: [permission, scope]}
                                payloadInMetadata: payload
                            rules: [{match: {prefix: /}, requires: {requiresAny: {requirements: [{providerName: origins-0}, {allowMissing: {}}]}}}]
                        - &a7
                          name: envoy.filters.http.grpc_stats
                          typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.grpc_stats.v3.FilterConfig, emitFilterState: true, statsForAllMethods: false}
                        - &a8 {name: envoy.filters.http.fault, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault}}
                        - &a9 {name: envoy.filters.http.cors, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors}}
                        - &a10
                          name: waypoint_upstream_peer_metadata
                          typedConfig:
                            '@type': type.googleapis.com/udpa.type.v1.TypedStruct
                            typeUrl: type.googleapis.com/io.istio.http.peer_metadata.Config
                            value: {upstream_discovery: [{workload_discovery: {}}]}
                        - *a4
                        - {name: toolpin-docs.buffer, typedConfig: &a11 {'@type': type.googleapis.com/envoy.extensions.filters.http.buffer.v3.Buffer, maxRequestBytes: 16777216}}
                        - name: toolpin-docs
                          typedConfig:
                            '@type': type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
                            extensionConfig:
                              name: toolpin-docs
                              typedConfig:
                                '@type': type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                                allowModeOverride: true
                                allowedOverrideModes: &a12
                                  - requestBodyMode: BUFFERED
                                    requestHeaderMode: SEND
                                    requestTrailerMode: SEND
                                    responseBodyMode: FULL_DUPLEX_STREAMED
                                    responseHeaderMode: SEND
                                    responseTrailerMode: SEND
                                forwardRules: &a13
                                  disallowedHeaders:
                                    patterns:
                                      - {exact: user-agent}
                                      - {exact: accept-language}
                                      - {exact: date}
                                      - {exact: server}
                                      - {exact: x-envoy-external-address}
                                      - {exact: x-envoy-upstream-service-time}
                                grpcService:
                                  envoyGrpc: &a14 {authority: toolpin.toolpin.svc.cluster.local, clusterName: outbound|9002||toolpin.toolpin.svc.cluster.local}
                                  initialMetadata: [{key: x-toolpin-server, value: docs}, {key: x-toolpin-mode-override, value: "true"}]
                                messageTimeout: 10s
                                metadataOptions: &a15 {forwardingNamespaces: {untyped: [envoy.filters.http.jwt_authn]}, receivingNamespaces: {untyped: [toolpin]}}
                                processingMode: &a16
                                  requestBodyMode: BUFFERED
                                  requestHeaderMode: SEND
                                  requestTrailerMode: SEND
                                  responseBodyMode: STREAMED
                                  responseHeaderMode: SEND
                                  responseTrailerMode: SEND
                                requestAttributes: ['filter_state[''io.istio.peer_principal'']']
                                responseAttributes: [response.code_details]
                            xdsMatcher:
                              matcherTree:
                                exactMatchMap:
                                  map:
                                    spiffe://cluster.local/ns/toolpin/sa/toolpin: {action: {name: skip, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter}}}
                                input:
                                  name: peer
                                  typedConfig: {'@type': type.googleapis.com/envoy.extensions.matching.common_inputs.network.v3.FilterStateInput, key: io.istio.peer_principal}
                        - name: toolpin-docs.once
                          typedConfig: &a17
                            '@type': type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                            mutations:
                              requestMutations:
                                - {remove: x-envoy-retry-on}
                                - {remove: x-envoy-retry-grpc-on}
                                - {remove: x-envoy-retriable-status-codes}
                                - {remove: x-envoy-retriable-header-names}
                                - {remove: x-envoy-hedge-on-per-try-timeout}
                                - {append: {appendAction: OVERWRITE_IF_EXISTS_OR_ADD, header: {key: x-envoy-max-retries, value: "0"}}}
                                - {append: {appendAction: OVERWRITE_IF_EXISTS_OR_ADD, header: {key: x-envoy-upstream-rq-timeout-ms, value: "0"}}}
                                - {append: {appendAction: OVERWRITE_IF_EXISTS_OR_ADD, header: {key: x-envoy-upstream-rq-per-try-timeout-ms, value: "0"}}}
                        - *a5
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: &a18 {typedConfig: {'@type': type.googleapis.com/envoy.extensions.request_id.uuid.v3.UuidRequestIdConfig, useRequestIdForTraceSampling: true}}
                      requestTimeout: 80s
                      routeConfig:
                        maxDirectResponseBodySizeBytes: 1048576
                        name: inbound-vip|80|http|docs.ambient.svc.cluster.local
                        validateClusters: false
                        virtualHosts:
                          - domains: ['*']
                            name: inbound|http|80
                            routes:
                              - decorator: {operation: 'docs.ambient.svc.cluster.local:80/*'}
                                match: {prefix: /}
                                name: default
                                route:
                                  cluster: inbound-vip|80|http|docs.ambient.svc.cluster.local
                                  maxGrpcTimeout: 0s
                                  retryPolicy: &a20
                                    hostSelectionRetryMaxAttempts: "5"
                                    numRetries: 2
                                    retryHostPredicate: &a19
                                      - name: envoy.retry_host_predicates.previous_hosts
                                        typedConfig: {'@type': type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate}
                                    retryOn: connect-failure,refused-stream,unavailable,cancelled,retriable-status-codes
                                  timeout: 0s
                      serverName: istio-envoy
                      statPrefix: inbound_0.0.0.0_80;
                      streamIdleTimeout: 86400s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: false
                name: inbound-vip|80|http|docs.ambient.svc.cluster.local
              - filters:
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      httpFilters:
                        - *a6
                        - *a7
                        - *a8
                        - *a9
                        - *a10
                        - *a4
                        - {name: toolpin-notes.buffer, typedConfig: *a11}
                        - name: toolpin-notes
                          typedConfig:
                            '@type': type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                            allowModeOverride: true
                            allowedOverrideModes: *a12
                            forwardRules: *a13
                            grpcService:
                              envoyGrpc: *a14
                              initialMetadata: [{key: x-toolpin-server, value: notes}, {key: x-toolpin-mode-override, value: "true"}]
                            messageTimeout: 10s
                            metadataOptions: *a15
                            processingMode: *a16
                            requestAttributes: ['filter_state[''io.istio.peer_principal'']']
                            responseAttributes: [response.code_details]
                        - name: toolpin-notes.once
                          typedConfig: *a17
                        - *a5
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: *a18
                      requestTimeout: 80s
                      routeConfig:
                        name: inbound-vip|80|http|notes.ambient.svc.cluster.local
                        validateClusters: false
                        virtualHosts:
                          - domains: ['*']
                            name: inbound|http|80
                            routes:
                              - decorator: {operation: 'notes.ambient.svc.cluster.local:80/*'}
                                match: {prefix: /}
                                metadata: {filterMetadata: {istio: {config: /apis/networking.istio.io/v1/namespaces/ambient/virtual-service/notes}}}
                                route:
                                  cluster: inbound-vip|80|http|notes.ambient.svc.cluster.local
                                  maxGrpcTimeout: 0.300s
                                  retryPolicy:
                                    hostSelectionRetryMaxAttempts: "5"
                                    numRetries: 2
                                    perTryTimeout: 0.200s
                                    retryHostPredicate: *a19
                                    retryOn: 5xx
                                  timeout: 0.300s
                      serverName: istio-envoy
                      statPrefix: inbound_0.0.0.0_80;
                      streamIdleTimeout: 86400s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: false
                name: inbound-vip|80|http|notes.ambient.svc.cluster.local
              - filters:
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      httpFilters: &a23
                        - *a6
                        - *a7
                        - *a8
                        - *a9
                        - *a10
                        - *a4
                        - *a5
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: *a18
                      routeConfig:
                        maxDirectResponseBodySizeBytes: 1048576
                        name: inbound-vip|80|http|shop.ambient.svc.cluster.local
                        validateClusters: false
                        virtualHosts:
                          - domains: ['*']
                            name: inbound|http|80
                            routes:
                              - decorator: {operation: 'shop.ambient.svc.cluster.local:80/*'}
                                match: {prefix: /}
                                name: default
                                route:
                                  cluster: inbound-vip|80|http|shop.ambient.svc.cluster.local
                                  maxGrpcTimeout: 0s
                                  retryPolicy: *a20
                                  timeout: 0s
                      serverName: istio-envoy
                      statPrefix: inbound_0.0.0.0_80;
                      streamIdleTimeout: 0s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: false
                name: inbound-vip|80|http|shop.ambient.svc.cluster.local
              - filters:
                  - &a22
                    name: connect_authority
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.set_filter_state.v3.Config
                      onNewConnection:
                        - formatString: {textFormatSource: {inlineString: '%FILTER_STATE(envoy.filters.listener.original_dst.local_ip:PLAIN)%'}}
                          objectKey: envoy.filters.listener.original_dst.local_ip
                          sharedWithUpstream: ONCE
                  - *a21
                  - *a4
                  - name: envoy.filters.network.tcp_proxy
                    typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy, cluster: encap, statPrefix: encap}
                name: direct-tcp
              - filters:
                  - *a22
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      httpFilters: *a23
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: *a18
                      routeConfig:
                        maxDirectResponseBodySizeBytes: 1048576
                        name: encap
                        validateClusters: false
                        virtualHosts:
                          - domains: ['*']
                            name: inbound|http|0
                            routes:
                              - decorator: {operation: ':0/*'}
                                match: {prefix: /}
                                name: default
                                route:
                                  cluster: encap
                                  maxGrpcTimeout: 0s
                                  retryPolicy: *a20
                                  timeout: 0s
                      serverName: istio-envoy
                      statPrefix: inbound_0.0.0.0_0;
                      streamIdleTimeout: 0s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: false
                name: direct-http
            internalListener: {}
            listenerFilters:
              - {name: envoy.filters.listener.original_dst, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.listener.original_dst.v3.OriginalDst}}
              - name: envoy.filters.listener.http_inspector
                typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.listener.http_inspector.v3.HttpInspector}
            name: main_internal
            trafficDirection: INBOUND
  - {dynamicRouteConfigs: []}
  - dynamicActiveClusters:
      - cluster:
          altStatName: encap;
          circuitBreakers: &a24 {thresholds: [{maxConnections: 4294967295, maxPendingRequests: 4294967295, maxRequests: 4294967295, maxRetries: 4294967295}]}
          loadAssignment: {clusterName: encap, endpoints: [{lbEndpoints: [{endpoint: {address: {envoyInternalAddress: {serverListenerName: connect_originate}}}}]}]}
          name: encap
          transportSocket: &a28
            name: internal_upstream
            typedConfig:
              '@type': type.googleapis.com/envoy.extensions.transport_sockets.internal_upstream.v3.InternalUpstreamTransport
              transportSocket: &a25 {name: raw_buffer, typedConfig: {'@type': type.googleapis.com/envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer}}
          type: STATIC
          typedExtensionProtocolOptions: &a29
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              commonHttpProtocolOptions: {idleTimeout: 300s}
              useDownstreamProtocolConfig: {http2ProtocolOptions: {}, httpProtocolOptions: {}}
      - cluster:
          altStatName: inbound-vip|80|http|docs.ambient.svc.cluster.local;
          circuitBreakers: *a24
          commonLbConfig: {healthyPanicThreshold: {}}
          connectTimeout: 10s
          edsClusterConfig: {edsConfig: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, serviceName: inbound-vip|80|http|docs.ambient.svc.cluster.local}
          lbPolicy: LEAST_REQUEST
          metadata: {filterMetadata: {istio: {services: [{host: docs.ambient.svc.cluster.local, name: docs, namespace: ambient}], subset: http}}}
          name: inbound-vip|80|http|docs.ambient.svc.cluster.local
          transportSocket: &a26
            name: internal_upstream
            typedConfig:
              '@type': type.googleapis.com/envoy.extensions.transport_sockets.internal_upstream.v3.InternalUpstreamTransport
              passthroughMetadata: [{kind: {host: {}}, name: envoy.filters.listener.original_dst}, {kind: {host: {}}, name: istio}]
              transportSocket: *a25
          type: EDS
          typedExtensionProtocolOptions: &a27
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              useDownstreamProtocolConfig: {http2ProtocolOptions: {}, httpProtocolOptions: {}}
      - cluster:
          altStatName: inbound-vip|80|http|notes.ambient.svc.cluster.local;
          circuitBreakers: *a24
          commonLbConfig: {healthyPanicThreshold: {}}
          connectTimeout: 10s
          edsClusterConfig: {edsConfig: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, serviceName: inbound-vip|80|http|notes.ambient.svc.cluster.local}
          lbPolicy: LEAST_REQUEST
          metadata: {filterMetadata: {istio: {services: [{host: notes.ambient.svc.cluster.local, name: notes, namespace: ambient}], subset: http}}}
          name: inbound-vip|80|http|notes.ambient.svc.cluster.local
          transportSocket: *a26
          type: EDS
      - cluster:
          altStatName: inbound-vip|80|http|shop.ambient.svc.cluster.local;
          circuitBreakers: *a24
          commonLbConfig: {healthyPanicThreshold: {}}
          connectTimeout: 10s
          edsClusterConfig: {edsConfig: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, serviceName: inbound-vip|80|http|shop.ambient.svc.cluster.local}
          lbPolicy: LEAST_REQUEST
          metadata: {filterMetadata: {istio: {services: [{host: shop.ambient.svc.cluster.local, name: shop, namespace: ambient}], subset: http}}}
          name: inbound-vip|80|http|shop.ambient.svc.cluster.local
          transportSocket: *a26
          type: EDS
      - cluster:
          altStatName: inbound-vip|80|tcp|docs.ambient.svc.cluster.local;
          circuitBreakers: *a24
          commonLbConfig: {healthyPanicThreshold: {}}
          connectTimeout: 10s
          edsClusterConfig: {edsConfig: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, serviceName: inbound-vip|80|tcp|docs.ambient.svc.cluster.local}
          lbPolicy: LEAST_REQUEST
          metadata: {filterMetadata: {istio: {services: [{host: docs.ambient.svc.cluster.local, name: docs, namespace: ambient}], subset: tcp}}}
          name: inbound-vip|80|tcp|docs.ambient.svc.cluster.local
          transportSocket: *a26
          type: EDS
          typedExtensionProtocolOptions: *a27
      - cluster:
          altStatName: main_internal;
          circuitBreakers: *a24
          loadAssignment: {clusterName: main_internal, endpoints: [{lbEndpoints: [{endpoint: {address: {envoyInternalAddress: {serverListenerName: main_internal}}}}]}]}
          name: main_internal
          transportSocket: *a28
          type: STATIC
          typedExtensionProtocolOptions: *a29
      - cluster:
          altStatName: outbound|9002||toolpin.toolpin.svc.cluster.local;
          circuitBreakers: {thresholds: [{maxConnections: 1000000, maxPendingRequests: 1000000, maxRequests: 1000000, maxRetries: 4294967295}]}
          commonLbConfig: {healthyPanicThreshold: {}}
          connectTimeout: 10s
          edsClusterConfig: {edsConfig: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, serviceName: outbound|9002||toolpin.toolpin.svc.cluster.local}
          filters:
            - *a21
          lbPolicy: LEAST_REQUEST
          metadata:
            filterMetadata:
              istio:
                config: /apis/networking.istio.io/v1/namespaces/toolpin/destination-rule/toolpin
                services: [{host: toolpin.toolpin.svc.cluster.local, name: toolpin, namespace: toolpin}]
          name: outbound|9002||toolpin.toolpin.svc.cluster.local
          transportSocketMatches:
            - match: {tunnel: http}
              name: hbone
              transportSocket:
                name: envoy.transport_sockets.internal_upstream
                typedConfig:
                  '@type': type.googleapis.com/envoy.extensions.transport_sockets.internal_upstream.v3.InternalUpstreamTransport
                  passthroughMetadata: [{kind: {host: {}}, name: envoy.filters.listener.original_dst}, {kind: {cluster: {}}, name: istio}, {kind: {host: {}}, name: istio}]
                  transportSocket: {name: envoy.transport_sockets.raw_buffer, typedConfig: {'@type': type.googleapis.com/envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer}}
            - name: tlsMode-istio
              transportSocket:
                name: envoy.transport_sockets.tls
                typedConfig:
                  '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
                  commonTlsContext:
                    alpnProtocols: [istio-peer-exchange, istio, h2]
                    combinedValidationContext:
                      defaultValidationContext: {matchSubjectAltNames: [{exact: 'spiffe://cluster.local/ns/toolpin/sa/toolpin'}]}
                      validationContextSdsSecretConfig: *a30
                    tlsCertificateSdsSecretConfigs: *a31
                    tlsParams: {tlsMaximumProtocolVersion: TLSv1_3, tlsMinimumProtocolVersion: TLSv1_2}
                  sni: outbound_.9002_._.toolpin.toolpin.svc.cluster.local
          type: EDS
          typedExtensionProtocolOptions:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions: {'@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions, explicitHttpConfig: {http2ProtocolOptions: {}}}
  - dynamicEndpointConfigs:
      - endpointConfig:
          clusterName: inbound-vip|80|http|docs.ambient.svc.cluster.local
          endpoints:
            - lbEndpoints:
                - endpoint: {address: {envoyInternalAddress: {endpointId: '192.0.2.32:8080', serverListenerName: connect_originate}}}
                  healthStatus: HEALTHY
                  loadBalancingWeight: 1
                  metadata: {filterMetadata: {envoy.filters.listener.original_dst: {local: '192.0.2.32:8080'}, istio: {workload: docs;ambient;docs;;Kubernetes}}}
              loadBalancingWeight: 1
              locality: {}
      - endpointConfig:
          clusterName: inbound-vip|80|http|shop.ambient.svc.cluster.local
          endpoints:
            - lbEndpoints:
                - endpoint: {address: {envoyInternalAddress: {endpointId: '192.0.2.34:8080', serverListenerName: connect_originate}}}
                  healthStatus: HEALTHY
                  loadBalancingWeight: 1
                  metadata: {filterMetadata: {envoy.filters.listener.original_dst: {local: '192.0.2.34:8080'}, istio: {workload: shop;ambient;shop;;Kubernetes}}}
              loadBalancingWeight: 1
              locality: {}
      - endpointConfig:
          clusterName: outbound|9002||toolpin.toolpin.svc.cluster.local
          endpoints:
            - lbEndpoints:
                - endpoint: {address: {socketAddress: {address: 192.0.2.1, portValue: 9002}}}
                  healthStatus: HEALTHY
                  loadBalancingWeight: 1
                  metadata: {filterMetadata: {envoy.transport_socket_match: {tlsMode: istio}, istio: {workload: toolpin;toolpin;toolpin;;Kubernetes}}}
              loadBalancingWeight: 1
              locality: {}
