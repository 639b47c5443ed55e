# Recorded from istiod by `make test-mesh`.
configs:
  - dynamicListeners:
      - activeState:
          listener:
            address: {socketAddress: {address: 192.0.2.2, portValue: 9002}}
            continueOnListenerFiltersTimeout: true
            filterChains:
              - filterChainMatch: {destinationPort: 9002, transportProtocol: tls}
                filters:
                  - name: istio.metadata_exchange
                    typedConfig:
                      '@type': type.googleapis.com/udpa.type.v1.TypedStruct
                      typeUrl: type.googleapis.com/envoy.tcp.metadataexchange.config.MetadataExchange
                      value: {enable_discovery: true, protocol: istio-peer-exchange}
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      forwardClientCertDetails: SANITIZE_SET
                      http2ProtocolOptions: {}
                      httpFilters:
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
                        - {name: istio.stats, typedConfig: {'@type': type.googleapis.com/stats.PluginConfig, disableHostHeaderFallback: true}}
                        - {name: envoy.filters.http.router, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      requestIdExtension: {typedConfig: {'@type': type.googleapis.com/envoy.extensions.request_id.uuid.v3.UuidRequestIdConfig, useRequestIdForTraceSampling: true}}
                      routeConfig:
                        name: inbound|9002||
                        validateClusters: false
                        virtualHosts:
                          - domains: ['*']
                            name: inbound|http|9002
                            routes:
                              - decorator: {operation: 'toolpin.restricted:9002/*'}
                                match: {prefix: /}
                                name: default
                                route: {cluster: inbound|9002||, maxStreamDuration: {grpcTimeoutHeaderMax: 0s, maxStreamDuration: 0s}, timeout: 0s}
                      serverName: istio-envoy
                      setCurrentClientCertDetails: {dns: true, subject: true, uri: true}
                      statPrefix: inbound_192.0.2.2_9002;
                      streamIdleTimeout: 0s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: false
                metadata: {filterMetadata: {istio: {config: /apis/networking.istio.io/v1/namespaces/restricted/sidecar/toolpin}}}
                name: 192.0.2.2_9002
                transportSocket:
                  name: envoy.transport_sockets.tls
                  typedConfig:
                    '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
                    commonTlsContext:
                      alpnProtocols: [h2, http/1.1]
                      combinedValidationContext:
                        defaultValidationContext: {matchSubjectAltNames: [{prefix: 'spiffe://cluster.local/'}]}
                        validationContextSdsSecretConfig:
                          name: ROOTCA
                          sdsConfig: &a1
                            apiConfigSource: {apiType: GRPC, grpcServices: [{envoyGrpc: {clusterName: sds-grpc}}], setNodeOnFirstMessageOnly: true, transportApiVersion: V3}
                            initialFetchTimeout: 0s
                            resourceApiVersion: V3
                      tlsCertificateSdsSecretConfigs:
                        - name: default
                          sdsConfig: *a1
                      tlsParams:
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
            listenerFilters:
              - filterDisabled: {notMatch: {destinationPortRange: {end: 9003, start: 9002}}}
                name: envoy.filters.listener.tls_inspector
                typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.listener.tls_inspector.v3.TlsInspector, initialReadBufferSize: 512}
            listenerFiltersTimeout: 0s
            maxConnectionsToAcceptPerSocketEvent: 1
            name: 192.0.2.2_9002
            trafficDirection: INBOUND
  - {dynamicRouteConfigs: []}
  - dynamicActiveClusters:
      - cluster:
          altStatName: inbound|9002||;
          circuitBreakers: {thresholds: [{maxConnections: 4294967295, maxPendingRequests: 4294967295, maxRequests: 4294967295, maxRetries: 4294967295}]}
          commonLbConfig: {}
          connectTimeout: 10s
          loadAssignment: {clusterName: inbound|9002||, endpoints: [{lbEndpoints: [{endpoint: {address: {socketAddress: {address: 127.0.0.1, portValue: 9004}}}}]}]}
          metadata: {filterMetadata: {istio: {services: [{host: toolpin.restricted.svc.cluster.local, name: toolpin, namespace: restricted}]}}}
          name: inbound|9002||
          type: STATIC
          typedExtensionProtocolOptions:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions: {'@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions, explicitHttpConfig: {http2ProtocolOptions: {}}}
  - {dynamicEndpointConfigs: []}
