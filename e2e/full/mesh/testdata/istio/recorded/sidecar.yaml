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
                        - &a2 {name: envoy.filters.http.router, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}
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
                        validationContextSdsSecretConfig: &a12
                          name: ROOTCA
                          sdsConfig: &a1
                            apiConfigSource: {apiType: GRPC, grpcServices: [{envoyGrpc: {clusterName: sds-grpc}}], setNodeOnFirstMessageOnly: true, transportApiVersion: V3}
                            initialFetchTimeout: 0s
                            resourceApiVersion: V3
                      tlsCertificateSdsSecretConfigs: &a13
                        - name: default
                          sdsConfig: *a1
                      tlsParams: {tlsMaximumProtocolVersion: TLSv1_3, tlsMinimumProtocolVersion: TLSv1_3}
                    requireClientCertificate: true
            name: connect_terminate
      - activeState:
          listener:
            continueOnListenerFiltersTimeout: true
            filterChains:
              - filterChainMatch: {applicationProtocols: [http/1.1, h2c], destinationPort: 8080, prefixRanges: [{addressPrefix: 192.0.2.11, prefixLen: 32}]}
                filters:
                  - &a4
                    name: toolpin-crm
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                      rules: {action: DENY, policies: {unguarded: {permissions: [{destinationPort: 8080}], principals: [{any: true}]}}}
                      statPrefix: toolpin.
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      forwardClientCertDetails: FORWARD_ONLY
                      httpFilters:
                        - &a6
                          name: envoy.filters.http.jwt_authn
                          typedConfig:
                            '@type': type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
                            bypassCorsPreflight: true
                            providers:
                              origins-0:
                                claimToHeaders: [{claimName: plan, headerName: x-plan}]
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
                        - &a3 {name: istio.stats, typedConfig: {'@type': type.googleapis.com/stats.PluginConfig, disableHostHeaderFallback: true}}
                        - *a2
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: &a10 {typedConfig: {'@type': type.googleapis.com/envoy.extensions.request_id.uuid.v3.UuidRequestIdConfig, useRequestIdForTraceSampling: true}}
                      routeConfig: &a19
                        name: inbound|8080||
                        validateClusters: false
                        virtualHosts:
                          - domains: ['*']
                            name: inbound|http|8080
                            routes:
                              - decorator: {operation: 'crm.tools.svc.cluster.local:8080/*'}
                                match: {prefix: /}
                                name: default
                                requestBodyBufferLimit: "16777216"
                                requestHeadersToRemove:
                                  - x-envoy-retry-on
                                  - x-envoy-retry-grpc-on
                                  - x-envoy-max-retries
                                  - x-envoy-retriable-status-codes
                                  - x-envoy-retriable-header-names
                                  - x-envoy-hedge-on-per-try-timeout
                                route:
                                  cluster: inbound|8080||
                                  idleTimeout: 86400s
                                  maxStreamDuration: {grpcTimeoutHeaderMax: 0s, maxStreamDuration: 0s}
                                  retryPolicy: {numRetries: 2, perTryTimeout: 0s, retryOn: 'connect-failure,refused-stream,reset-before-request'}
                                  timeout: 0s
                      serverName: istio-envoy
                      setCurrentClientCertDetails: {dns: true, subject: true, uri: true}
                      statPrefix: inbound_0.0.0.0_8080;
                      streamIdleTimeout: 0s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: false
                name: 0.0.0.0_8080
              - filterChainMatch: {destinationPort: 8080, prefixRanges: [{addressPrefix: 192.0.2.11, prefixLen: 32}]}
                filters: &a22
                  - &a5
                    name: istio.metadata_exchange
                    typedConfig:
                      '@type': type.googleapis.com/udpa.type.v1.TypedStruct
                      typeUrl: type.googleapis.com/envoy.tcp.metadataexchange.config.MetadataExchange
                      value: {enable_discovery: true, protocol: istio-peer-exchange}
                  - *a3
                  - *a4
                  - name: envoy.filters.network.tcp_proxy
                    typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy, cluster: inbound|8080||, statPrefix: inbound|8080||}
                name: 0.0.0.0_8080
              - filterChainMatch: {applicationProtocols: [http/1.1, h2c], prefixRanges: [{addressPrefix: 192.0.2.11, prefixLen: 32}]}
                filters:
                  - *a5
                  - *a4
                  - *a4
                  - &a11
                    name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      forwardClientCertDetails: FORWARD_ONLY
                      httpFilters:
                        - &a18
                          name: istio.metadata_exchange
                          typedConfig:
                            '@type': type.googleapis.com/udpa.type.v1.TypedStruct
                            typeUrl: type.googleapis.com/io.istio.http.peer_metadata.Config
                            value: {downstream_discovery: [{istio_headers: {}}, {workload_discovery: {}}], downstream_propagation: [{istio_headers: {}}]}
                        - *a6
                        - *a7
                        - *a8
                        - *a9
                        - *a3
                        - *a2
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: *a10
                      routeConfig:
                        name: InboundPassthroughCluster
                        validateClusters: false
                        virtualHosts:
                          - domains: ['*']
                            name: inbound|http|0
                            routes:
                              - decorator: {operation: ':0/*'}
                                match: {prefix: /}
                                name: default
                                route:
                                  cluster: InboundPassthroughCluster
                                  maxStreamDuration: {grpcTimeoutHeaderMax: 0s, maxStreamDuration: 0s}
                                  retryPolicy: {numRetries: 2, retryOn: reset-before-request}
                                  timeout: 0s
                      serverName: istio-envoy
                      setCurrentClientCertDetails: {dns: true, subject: true, uri: true}
                      statPrefix: InboundPassthroughCluster;
                      streamIdleTimeout: 0s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: false
                name: virtualInbound-catchall-http
              - filterChainMatch: {prefixRanges: [{addressPrefix: 192.0.2.11, prefixLen: 32}]}
                filters: &a15
                  - *a5
                  - *a3
                  - *a4
                  - name: envoy.filters.network.tcp_proxy
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy
                      cluster: InboundPassthroughCluster
                      statPrefix: InboundPassthroughCluster
                name: virtualInbound
            internalListener: {}
            listenerFilters:
              - &a24 {name: envoy.filters.listener.original_dst, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.listener.original_dst.v3.OriginalDst}}
              - name: envoy.filters.listener.http_inspector
                typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.listener.http_inspector.v3.HttpInspector}
            name: main_internal
            trafficDirection: INBOUND
      - activeState:
          listener:
            address: {socketAddress: {address: 0.0.0.0, portValue: 15006}}
            continueOnListenerFiltersTimeout: true
            filterChains:
              - filterChainMatch: {destinationPort: 15006}
                filters:
                  - *a5
                  - *a3
                  - *a4
                  - name: envoy.filters.network.tcp_proxy
                    typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy, cluster: BlackHoleCluster, statPrefix: BlackHoleCluster}
                name: virtualInbound-blackhole
              - filterChainMatch: {applicationProtocols: [istio-http/1.0, istio-http/1.1, istio-h2], transportProtocol: tls}
                filters: &a14
                  - *a5
                  - *a4
                  - *a11
                name: virtualInbound-catchall-http
                transportSocket: &a20
                  name: envoy.transport_sockets.tls
                  typedConfig:
                    '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
                    commonTlsContext:
                      alpnProtocols: [h2, http/1.1]
                      combinedValidationContext: &a16
                        defaultValidationContext: {matchSubjectAltNames: [{prefix: 'spiffe://cluster.local/'}]}
                        validationContextSdsSecretConfig: *a12
                      tlsCertificateSdsSecretConfigs: *a13
                      tlsParams: &a17
                        cipherSuites:
                          - ECDHE-ECDSA-AES256-GCM-SHA384
                          - ECDHE-RSA-AES256-GCM-SHA384
                          - ECDHE-ECDSA-AES128-GCM-SHA256
                          - ECDHE-RSA-AES128-GCM-SHA256
                          - AES256-GCM-SHA384
                          - AES128-GCM-SHA256
                        tlsMaximumProtocolVersion: TLSv1_3
                        tlsMinimumProtocolVersion: TLSv1_2
                    requireClientCertificate: true
              - filterChainMatch: {applicationProtocols: [http/1.1, h2c], transportProtocol: raw_buffer}
                filters: *a14
                name: virtualInbound-catchall-http
              - filterChainMatch: {applicationProtocols: [istio-peer-exchange, istio], transportProtocol: tls}
                filters: *a15
                name: virtualInbound
                transportSocket: &a23
                  name: envoy.transport_sockets.tls
                  typedConfig:
                    '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
                    commonTlsContext:
                      alpnProtocols: [istio-peer-exchange, h2, http/1.1]
                      combinedValidationContext: *a16
                      tlsCertificateSdsSecretConfigs: *a13
                      tlsParams: *a17
                    requireClientCertificate: true
              - filterChainMatch: {transportProtocol: raw_buffer}
                filters: *a15
                name: virtualInbound
              - filterChainMatch: {transportProtocol: tls}
                filters: *a15
                name: virtualInbound
              - filterChainMatch: {applicationProtocols: [istio-http/1.0, istio-http/1.1, istio-h2], destinationPort: 8080, transportProtocol: tls}
                filters: &a21
                  - *a5
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      forwardClientCertDetails: FORWARD_ONLY
                      httpFilters:
                        - *a18
                        - *a6
                        - *a7
                        - *a8
                        - *a9
                        - *a3
                        - name: toolpin-crm
                          typedConfig:
                            '@type': type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
                            extensionConfig:
                              name: toolpin-crm
                              typedConfig:
                                '@type': type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                                allowModeOverride: true
                                allowedOverrideModes:
                                  - requestBodyMode: BUFFERED
                                    requestHeaderMode: SEND
                                    requestTrailerMode: SEND
                                    responseBodyMode: FULL_DUPLEX_STREAMED
                                    responseHeaderMode: SEND
                                    responseTrailerMode: SEND
                                forwardRules:
                                  disallowedHeaders:
                                    patterns:
                                      - {exact: user-agent}
                                      - {exact: accept-language}
                                      - {exact: date}
                                      - {exact: server}
                                      - {exact: x-envoy-external-address}
                                      - {exact: x-envoy-upstream-service-time}
                                grpcService:
                                  envoyGrpc: {authority: toolpin.toolpin.svc.cluster.local, clusterName: outbound|9002||toolpin.toolpin.svc.cluster.local}
                                  initialMetadata: [{key: x-toolpin-server, value: crm}, {key: x-toolpin-mode-override, value: "true"}]
                                messageTimeout: 10s
                                metadataOptions: {forwardingNamespaces: {untyped: [envoy.filters.http.jwt_authn]}, receivingNamespaces: {untyped: [toolpin]}}
                                processingMode:
                                  requestBodyMode: BUFFERED
                                  requestHeaderMode: SEND
                                  requestTrailerMode: SEND
                                  responseBodyMode: STREAMED
                                  responseHeaderMode: SEND
                                  responseTrailerMode: SEND
                                requestAttributes: [connection.uri_san_peer_certificate]
                                responseAttributes: [response.code_details]
                            xdsMatcher:
                              matcherTree:
                                exactMatchMap:
                                  map:
                                    spiffe://cluster.local/ns/toolpin/sa/toolpin: {action: {name: skip, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter}}}
                                input: {name: peer, typedConfig: {'@type': type.googleapis.com/envoy.extensions.matching.common_inputs.ssl.v3.UriSanInput}}
                        - *a2
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: *a10
                      requestTimeout: 80s
                      routeConfig: *a19
                      serverName: istio-envoy
                      setCurrentClientCertDetails: {dns: true, subject: true, uri: true}
                      statPrefix: inbound_0.0.0.0_8080;
                      streamIdleTimeout: 0s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: false
                name: 0.0.0.0_8080
                transportSocket: *a20
              - filterChainMatch: {applicationProtocols: [http/1.1, h2c], destinationPort: 8080, transportProtocol: raw_buffer}
                filters: *a21
                name: 0.0.0.0_8080
              - filterChainMatch: {applicationProtocols: [istio-peer-exchange, istio], destinationPort: 8080, transportProtocol: tls}
                filters: *a22
                name: 0.0.0.0_8080
                transportSocket: *a23
              - filterChainMatch: {destinationPort: 8080, transportProtocol: raw_buffer}
                filters: *a22
                name: 0.0.0.0_8080
              - filterChainMatch: {destinationPort: 8080, transportProtocol: tls}
                filters: *a22
                name: 0.0.0.0_8080
            listenerFilters:
              - *a24
              - filterDisabled: {destinationPortRange: {end: 15007, start: 15006}}
                name: envoy.filters.listener.tls_inspector
                typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.listener.tls_inspector.v3.TlsInspector, initialReadBufferSize: 512}
              - filterDisabled: {destinationPortRange: {end: 15007, start: 15006}}
                name: envoy.filters.listener.http_inspector
                typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.listener.http_inspector.v3.HttpInspector}
            listenerFiltersTimeout: 0s
            maxConnectionsToAcceptPerSocketEvent: 1
            name: virtualInbound
            trafficDirection: INBOUND
  - {dynamicRouteConfigs: []}
  - dynamicActiveClusters:
      - {cluster: {altStatName: BlackHoleCluster;, connectTimeout: 10s, name: BlackHoleCluster, type: STATIC}}
      - cluster:
          altStatName: PassthroughCluster;
          circuitBreakers: &a25 {thresholds: [{maxConnections: 4294967295, maxPendingRequests: 4294967295, maxRequests: 4294967295, maxRetries: 4294967295}]}
          connectTimeout: 10s
          lbPolicy: CLUSTER_PROVIDED
          name: InboundPassthroughCluster
          type: ORIGINAL_DST
          typedExtensionProtocolOptions: &a26
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              commonHttpProtocolOptions: {idleTimeout: 300s}
              useDownstreamProtocolConfig: {http2ProtocolOptions: {}, httpProtocolOptions: {}}
          upstreamBindConfig: {sourceAddress: {address: 127.0.0.6, portValue: 0}}
      - cluster:
          altStatName: inbound|8080||;
          circuitBreakers: *a25
          cleanupInterval: 9223372035s
          commonLbConfig: {}
          connectTimeout: 10s
          lbPolicy: CLUSTER_PROVIDED
          metadata: {filterMetadata: {istio: {services: [{host: crm.tools.svc.cluster.local, name: crm, namespace: tools}]}}}
          name: inbound|8080||
          type: ORIGINAL_DST
          typedExtensionProtocolOptions:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              useDownstreamProtocolConfig: {http2ProtocolOptions: {}, httpProtocolOptions: {}}
          upstreamBindConfig: {sourceAddress: {address: 127.0.0.6, portValue: 0}}
      - cluster:
          altStatName: main_internal;
          circuitBreakers: *a25
          loadAssignment: {clusterName: main_internal, endpoints: [{lbEndpoints: [{endpoint: {address: {envoyInternalAddress: {serverListenerName: main_internal}}}}]}]}
          name: main_internal
          transportSocket:
            name: internal_upstream
            typedConfig:
              '@type': type.googleapis.com/envoy.extensions.transport_sockets.internal_upstream.v3.InternalUpstreamTransport
              transportSocket: {name: raw_buffer, typedConfig: {'@type': type.googleapis.com/envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer}}
          type: STATIC
          typedExtensionProtocolOptions: *a26
      - cluster:
          altStatName: outbound|9002||toolpin.toolpin.svc.cluster.local;
          circuitBreakers: {thresholds: [{maxConnections: 1000000, maxPendingRequests: 1000000, maxRequests: 1000000, maxRetries: 4294967295}]}
          commonLbConfig: {healthyPanicThreshold: {}}
          connectTimeout: 10s
          edsClusterConfig: {edsConfig: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, serviceName: outbound|9002||toolpin.toolpin.svc.cluster.local}
          filters:
            - *a5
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
                      validationContextSdsSecretConfig: *a12
                    tlsCertificateSdsSecretConfigs: *a13
                    tlsParams: {tlsMaximumProtocolVersion: TLSv1_3, tlsMinimumProtocolVersion: TLSv1_2}
                  sni: outbound_.9002_._.toolpin.toolpin.svc.cluster.local
          type: EDS
          typedExtensionProtocolOptions:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions: {'@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions, explicitHttpConfig: {http2ProtocolOptions: {}}}
  - dynamicEndpointConfigs:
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
