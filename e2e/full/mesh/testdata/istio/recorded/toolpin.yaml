# Recorded from istiod by `make test-mesh`.
configs:
  - dynamicListeners:
      - activeState:
          listener:
            address: {socketAddress: {address: 0.0.0.0, portValue: 15006}}
            continueOnListenerFiltersTimeout: true
            filterChains:
              - filterChainMatch: {destinationPort: 15006}
                filters:
                  - &a1
                    name: istio.metadata_exchange
                    typedConfig:
                      '@type': type.googleapis.com/udpa.type.v1.TypedStruct
                      typeUrl: type.googleapis.com/envoy.tcp.metadataexchange.config.MetadataExchange
                      value: {enable_discovery: true, protocol: istio-peer-exchange}
                  - &a2 {name: istio.stats, typedConfig: {'@type': type.googleapis.com/stats.PluginConfig, disableHostHeaderFallback: true}}
                  - name: envoy.filters.network.tcp_proxy
                    typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy, cluster: BlackHoleCluster, statPrefix: BlackHoleCluster}
                name: virtualInbound-blackhole
              - filterChainMatch: {applicationProtocols: [istio-http/1.0, istio-http/1.1, istio-h2], transportProtocol: tls}
                filters: &a4
                  - *a1
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      forwardClientCertDetails: SANITIZE_SET
                      httpFilters: &a9
                        - name: istio.metadata_exchange
                          typedConfig:
                            '@type': type.googleapis.com/udpa.type.v1.TypedStruct
                            typeUrl: type.googleapis.com/io.istio.http.peer_metadata.Config
                            value: {downstream_discovery: [{istio_headers: {}}, {workload_discovery: {}}], downstream_propagation: [{istio_headers: {}}]}
                        - name: envoy.filters.http.jwt_authn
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
                        - name: envoy.filters.http.grpc_stats
                          typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.grpc_stats.v3.FilterConfig, emitFilterState: true, statsForAllMethods: false}
                        - {name: envoy.filters.http.fault, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault}}
                        - {name: envoy.filters.http.cors, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors}}
                        - *a2
                        - {name: envoy.filters.http.router, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: &a10 {typedConfig: {'@type': type.googleapis.com/envoy.extensions.request_id.uuid.v3.UuidRequestIdConfig, useRequestIdForTraceSampling: true}}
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
                transportSocket: &a11
                  name: envoy.transport_sockets.tls
                  typedConfig:
                    '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
                    commonTlsContext:
                      alpnProtocols: [h2, http/1.1]
                      combinedValidationContext: &a5
                        defaultValidationContext: {matchSubjectAltNames: [{prefix: 'spiffe://cluster.local/'}]}
                        validationContextSdsSecretConfig:
                          name: ROOTCA
                          sdsConfig: &a3
                            apiConfigSource: {apiType: GRPC, grpcServices: [{envoyGrpc: {clusterName: sds-grpc}}], setNodeOnFirstMessageOnly: true, transportApiVersion: V3}
                            initialFetchTimeout: 0s
                            resourceApiVersion: V3
                      tlsCertificateSdsSecretConfigs: &a6
                        - name: default
                          sdsConfig: *a3
                      tlsParams: &a7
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
                filters: *a4
                name: virtualInbound-catchall-http
              - filterChainMatch: {applicationProtocols: [istio-peer-exchange, istio], transportProtocol: tls}
                filters: &a8
                  - *a1
                  - *a2
                  - name: envoy.filters.network.tcp_proxy
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy
                      cluster: InboundPassthroughCluster
                      statPrefix: InboundPassthroughCluster
                name: virtualInbound
                transportSocket:
                  name: envoy.transport_sockets.tls
                  typedConfig:
                    '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
                    commonTlsContext:
                      alpnProtocols: [istio-peer-exchange, h2, http/1.1]
                      combinedValidationContext: *a5
                      tlsCertificateSdsSecretConfigs: *a6
                      tlsParams: *a7
                    requireClientCertificate: true
              - filterChainMatch: {transportProtocol: raw_buffer}
                filters: *a8
                name: virtualInbound
              - filterChainMatch: {transportProtocol: tls}
                filters: *a8
                name: virtualInbound
              - filterChainMatch: {destinationPort: 9002, transportProtocol: tls}
                filters:
                  - *a1
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      forwardClientCertDetails: SANITIZE_SET
                      http2ProtocolOptions: {}
                      httpFilters: *a9
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: *a10
                      routeConfig:
                        name: inbound|9002||
                        validateClusters: false
                        virtualHosts:
                          - domains: ['*']
                            name: inbound|http|9002
                            routes:
                              - decorator: {operation: 'toolpin.toolpin.svc.cluster.local:9002/*'}
                                match: {prefix: /}
                                name: default
                                route: {cluster: inbound|9002||, maxStreamDuration: {grpcTimeoutHeaderMax: 0s, maxStreamDuration: 0s}, timeout: 0s}
                      serverName: istio-envoy
                      setCurrentClientCertDetails: {dns: true, subject: true, uri: true}
                      statPrefix: inbound_0.0.0.0_9002;
                      streamIdleTimeout: 0s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: false
                name: 0.0.0.0_9002
                transportSocket: *a11
              - filterChainMatch: {applicationProtocols: [istio, istio-peer-exchange, istio-http/1.0, istio-http/1.1, istio-h2], destinationPort: 9003, transportProtocol: tls}
                filters: &a12
                  - *a1
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      forwardClientCertDetails: SANITIZE_SET
                      httpFilters: *a9
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: *a10
                      routeConfig:
                        name: inbound|9003||
                        validateClusters: false
                        virtualHosts:
                          - domains: ['*']
                            name: inbound|http|9003
                            routes:
                              - decorator: {operation: 'toolpin.toolpin.svc.cluster.local:9003/*'}
                                match: {prefix: /}
                                name: default
                                route:
                                  cluster: inbound|9003||
                                  maxStreamDuration: {grpcTimeoutHeaderMax: 0s, maxStreamDuration: 0s}
                                  retryPolicy: {numRetries: 2, retryOn: reset-before-request}
                                  timeout: 0s
                      serverName: istio-envoy
                      setCurrentClientCertDetails: {dns: true, subject: true, uri: true}
                      statPrefix: inbound_0.0.0.0_9003;
                      streamIdleTimeout: 0s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: false
                name: 0.0.0.0_9003
                transportSocket: *a11
              - filterChainMatch: {destinationPort: 9003, transportProtocol: raw_buffer}
                filters: *a12
                name: 0.0.0.0_9003
            listenerFilters:
              - {name: envoy.filters.listener.original_dst, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.listener.original_dst.v3.OriginalDst}}
              - filterDisabled: {destinationPortRange: {end: 15007, start: 15006}}
                name: envoy.filters.listener.tls_inspector
                typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.listener.tls_inspector.v3.TlsInspector, initialReadBufferSize: 512}
              - filterDisabled:
                  orMatch:
                    rules: [{destinationPortRange: {end: 9003, start: 9002}}, {destinationPortRange: {end: 9004, start: 9003}}, {destinationPortRange: {end: 15007, start: 15006}}]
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
          circuitBreakers: {thresholds: [{maxConnections: 4294967295, maxPendingRequests: 4294967295, maxRequests: 4294967295, maxRetries: 4294967295}]}
          connectTimeout: 10s
          lbPolicy: CLUSTER_PROVIDED
          name: InboundPassthroughCluster
          type: ORIGINAL_DST
          typedExtensionProtocolOptions:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              commonHttpProtocolOptions: {idleTimeout: 300s}
              useDownstreamProtocolConfig: {http2ProtocolOptions: {}, httpProtocolOptions: {}}
          upstreamBindConfig: {sourceAddress: {address: 127.0.0.6, portValue: 0}}
      - cluster:
          altStatName: inbound|9002||;
          circuitBreakers: &a13 {thresholds: [{maxConnections: 1000000, maxPendingRequests: 1000000, maxRequests: 1000000, maxRetries: 4294967295}]}
          cleanupInterval: 9223372035s
          commonLbConfig: {}
          connectTimeout: 10s
          lbPolicy: CLUSTER_PROVIDED
          metadata: &a14
            filterMetadata:
              istio:
                config: /apis/networking.istio.io/v1/namespaces/toolpin/destination-rule/toolpin
                services: [{host: toolpin.toolpin.svc.cluster.local, name: toolpin, namespace: toolpin}]
          name: inbound|9002||
          type: ORIGINAL_DST
          typedExtensionProtocolOptions:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions: {'@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions, explicitHttpConfig: {http2ProtocolOptions: {}}}
          upstreamBindConfig: {sourceAddress: {address: 127.0.0.6, portValue: 0}}
      - cluster:
          altStatName: inbound|9003||;
          circuitBreakers: *a13
          cleanupInterval: 9223372035s
          commonLbConfig: {}
          connectTimeout: 10s
          lbPolicy: CLUSTER_PROVIDED
          metadata: *a14
          name: inbound|9003||
          type: ORIGINAL_DST
          upstreamBindConfig: {sourceAddress: {address: 127.0.0.6, portValue: 0}}
  - {dynamicEndpointConfigs: []}
