# Recorded from istiod by `make test-mesh`.
configs:
  - dynamicListeners:
      - activeState:
          listener:
            address: {socketAddress: {address: 0.0.0.0, portValue: 8080}}
            filterChains:
              - filters:
                  - name: envoy.filters.network.http_connection_manager
                    typedConfig:
                      '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                      forwardClientCertDetails: SANITIZE_SET
                      httpFilters:
                        - name: istio.metadata_exchange
                          typedConfig:
                            '@type': type.googleapis.com/udpa.type.v1.TypedStruct
                            typeUrl: type.googleapis.com/io.istio.http.peer_metadata.Config
                            value: {upstream_discovery: [{istio_headers: {}}, {workload_discovery: {}}], upstream_propagation: [{istio_headers: {}}]}
                        - name: envoy.filters.http.jwt_authn
                          typedConfig:
                            '@type': type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
                            bypassCorsPreflight: true
                            providers:
                              origins-0:
                                claimToHeaders: [{claimName: plan, headerName: x-plan}]
                                clearRouteCache: true
                                issuer: https://idp.example
                                localJwks: {inlineString: '{"keys":[{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","x":"O2onvM62pC1io6jQKm8Nc2UyFXcd4kOmOsBIoYtZ2ik"}]}'}
                                normalizePayloadInMetadata: {spaceDelimitedClaims: [permission, scope]}
                                payloadInMetadata: payload
                            rules: [{match: {prefix: /}, requires: {requiresAny: {requirements: [{providerName: origins-0}, {allowMissing: {}}]}}}]
                        - name: envoy.filters.http.grpc_stats
                          typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.grpc_stats.v3.FilterConfig, emitFilterState: true, statsForAllMethods: false}
                        - name: istio.alpn
                          typedConfig:
                            '@type': type.googleapis.com/istio.envoy.config.filter.http.alpn.v2alpha1.FilterConfig
                            alpnOverride:
                              - {alpnOverride: [istio-http/1.0, istio, http/1.0]}
                              - {alpnOverride: [istio-http/1.1, istio, http/1.1], upstreamProtocol: HTTP11}
                              - {alpnOverride: [istio-h2, istio, h2], upstreamProtocol: HTTP2}
                        - {name: envoy.filters.http.fault, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault}}
                        - {name: envoy.filters.http.cors, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors}}
                        - {name: istio.stats, typedConfig: {'@type': type.googleapis.com/stats.PluginConfig, disableHostHeaderFallback: true}}
                        - name: toolpin-billing
                          typedConfig:
                            '@type': type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
                            extensionConfig:
                              name: toolpin-billing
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
                                  initialMetadata: [{key: x-toolpin-server, value: billing}, {key: x-toolpin-mode-override, value: "true"}]
                                messageTimeout: 10s
                                metadataOptions: {forwardingNamespaces: {untyped: [envoy.filters.http.jwt_authn]}, receivingNamespaces: {untyped: [toolpin]}}
                                processingMode: {requestHeaderMode: SKIP, responseHeaderMode: SKIP}
                                requestAttributes: [connection.uri_san_peer_certificate]
                                responseAttributes: [response.code_details]
                            xdsMatcher:
                              matcherList:
                                matchers:
                                  - onMatch: {action: {name: skip, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter}}}
                                    predicate:
                                      andMatcher:
                                        predicate:
                                          - notMatcher:
                                              singlePredicate:
                                                customMatch:
                                                  name: cel
                                                  typedConfig:
                                                    '@type': type.googleapis.com/xds.type.matcher.v3.CelMatcher
                                                    exprMatch:
                                                      celExprParsed:
                                                        expr:
                                                          callExpr:
                                                            args: [{constExpr: {stringValue: .tools.svc.cluster.local}, id: "3"}]
                                                            function: endsWith
                                                            target: {id: "2", selectExpr: {field: cluster_name, operand: {id: "1", identExpr: {name: xds}}}}
                                                          id: "4"
                                                input: &a1 {name: request, typedConfig: {'@type': type.googleapis.com/xds.type.matcher.v3.HttpAttributesCelMatchInput}}
                                          - notMatcher:
                                              andMatcher:
                                                predicate:
                                                  - singlePredicate:
                                                      customMatch:
                                                        name: cel
                                                        typedConfig:
                                                          '@type': type.googleapis.com/xds.type.matcher.v3.CelMatcher
                                                          exprMatch:
                                                            celExprParsed:
                                                              expr:
                                                                callExpr:
                                                                  args: [{constExpr: {stringValue: /namespaces/tools/}, id: "6"}]
                                                                  function: contains
                                                                  target: &a2
                                                                    id: "5"
                                                                    selectExpr:
                                                                      field: config
                                                                      operand:
                                                                        id: "4"
                                                                        selectExpr:
                                                                          field: istio
                                                                          operand:
                                                                            id: "3"
                                                                            selectExpr: {field: filter_metadata, operand: {id: "2", selectExpr: {field: route_metadata, operand: {id: "1", identExpr: {name: xds}}}}}
                                                                id: "7"
                                                      input: *a1
                                                  - &a3
                                                    notMatcher:
                                                      singlePredicate:
                                                        customMatch:
                                                          name: cel
                                                          typedConfig:
                                                            '@type': type.googleapis.com/xds.type.matcher.v3.CelMatcher
                                                            exprMatch:
                                                              celExprParsed:
                                                                expr:
                                                                  callExpr:
                                                                    args: [{constExpr: {stringValue: istio-autogenerated-k8s-gateway}, id: "6"}]
                                                                    function: contains
                                                                    target: *a2
                                                                  id: "7"
                                                        input: *a1
                                          - orMatcher:
                                              predicate:
                                                - singlePredicate:
                                                    customMatch:
                                                      name: cel
                                                      typedConfig:
                                                        '@type': type.googleapis.com/xds.type.matcher.v3.CelMatcher
                                                        exprMatch:
                                                          celExprParsed:
                                                            expr:
                                                              callExpr:
                                                                args: [{constExpr: {stringValue: .svc.cluster.local}, id: "3"}]
                                                                function: endsWith
                                                                target: {id: "2", selectExpr: {field: cluster_name, operand: {id: "1", identExpr: {name: xds}}}}
                                                              id: "4"
                                                    input: *a1
                                                - andMatcher:
                                                    predicate:
                                                      - singlePredicate:
                                                          customMatch:
                                                            name: cel
                                                            typedConfig:
                                                              '@type': type.googleapis.com/xds.type.matcher.v3.CelMatcher
                                                              exprMatch:
                                                                celExprParsed:
                                                                  expr:
                                                                    callExpr:
                                                                      args: [{constExpr: {stringValue: /virtual-service/}, id: "6"}]
                                                                      function: contains
                                                                      target: *a2
                                                                    id: "7"
                                                          input: *a1
                                                      - *a3
                                                      - notMatcher:
                                                          singlePredicate:
                                                            customMatch:
                                                              name: cel
                                                              typedConfig:
                                                                '@type': type.googleapis.com/xds.type.matcher.v3.CelMatcher
                                                                exprMatch:
                                                                  celExprParsed:
                                                                    expr:
                                                                      callExpr:
                                                                        args: [{constExpr: {stringValue: /namespaces/ingress/}, id: "6"}]
                                                                        function: contains
                                                                        target: *a2
                                                                      id: "7"
                                                            input: *a1
                        - {name: envoy.filters.http.router, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}
                      httpProtocolOptions: {}
                      normalizePath: true
                      pathWithEscapedSlashesAction: KEEP_UNCHANGED
                      proxy100Continue: true
                      rds: {configSource: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, routeConfigName: http.8080}
                      requestIdExtension: {typedConfig: {'@type': type.googleapis.com/envoy.extensions.request_id.uuid.v3.UuidRequestIdConfig, useRequestIdForTraceSampling: true}}
                      serverName: istio-envoy
                      setCurrentClientCertDetails: {cert: true, dns: true, subject: true, uri: true}
                      statPrefix: outbound_0.0.0.0_8080;
                      streamIdleTimeout: 0s
                      upgradeConfigs: [{upgradeType: websocket}]
                      useRemoteAddress: true
                transportSocketConnectTimeout: 15s
            maxConnectionsToAcceptPerSocketEvent: 1
            name: 0.0.0.0_8080
            trafficDirection: OUTBOUND
  - dynamicRouteConfigs:
      - routeConfig:
          ignorePortInHostMatching: true
          maxDirectResponseBodySizeBytes: 1048576
          name: http.8080
          validateClusters: false
          virtualHosts:
            - domains: [mcp.example]
              includeRequestAttemptCount: true
              name: mcp.example:80
              routes:
                - decorator: {operation: 'billing.tools.svc.cluster.local:8080/mcp*'}
                  match: {caseSensitive: true, prefix: /mcp}
                  metadata: &a4 {filterMetadata: {istio: {config: /apis/networking.istio.io/v1/namespaces/tools/virtual-service/billing}}}
                  name: billing
                  requestBodyBufferLimit: "16777216"
                  requestHeadersToRemove: &a5
                    - x-envoy-retry-on
                    - x-envoy-retry-grpc-on
                    - x-envoy-max-retries
                    - x-envoy-retriable-status-codes
                    - x-envoy-retriable-header-names
                    - x-envoy-hedge-on-per-try-timeout
                  route: &a6
                    cluster: outbound|8080||billing.tools.svc.cluster.local
                    idleTimeout: 86400s
                    maxGrpcTimeout: 0.300s
                    retryPolicy: &a9
                      hostSelectionRetryMaxAttempts: "5"
                      numRetries: 2
                      perTryTimeout: 0s
                      retryHostPredicate: &a8
                        - name: envoy.retry_host_predicates.previous_hosts
                          typedConfig: {'@type': type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate}
                      retryOn: connect-failure,refused-stream,reset-before-request
                    timeout: 0s
                  typedPerFilterConfig: &a7
                    toolpin-billing:
                      '@type': type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExtProcPerRoute
                      overrides:
                        processingMode:
                          requestBodyMode: BUFFERED
                          requestHeaderMode: SEND
                          requestTrailerMode: SEND
                          responseBodyMode: STREAMED
                          responseHeaderMode: SEND
                          responseTrailerMode: SEND
                - decorator: {operation: 'billing.tools.svc.cluster.local:8080/*'}
                  match: {caseSensitive: true, headers: [{name: x-plan, stringMatch: {exact: gold}}], prefix: /}
                  metadata: *a4
                  name: billing.plan
                  requestBodyBufferLimit: "16777216"
                  requestHeadersToRemove: *a5
                  route: *a6
                  typedPerFilterConfig: *a7
                - decorator: {operation: 'shop.other.svc.cluster.local:8080/*'}
                  match: {prefix: /}
                  metadata: *a4
                  name: site
                  route:
                    cluster: outbound|8080||shop.other.svc.cluster.local
                    maxGrpcTimeout: 0s
                    retryPolicy:
                      hostSelectionRetryMaxAttempts: "5"
                      numRetries: 2
                      retryHostPredicate: *a8
                      retryOn: connect-failure,refused-stream,unavailable,cancelled,retriable-status-codes
                    timeout: 0s
            - domains: [shop.example]
              includeRequestAttemptCount: true
              name: shop.example:80
              routes:
                - decorator: {operation: 'partner.example:80/partner*'}
                  match: {caseSensitive: true, prefix: /partner}
                  metadata: &a10 {filterMetadata: {istio: {config: /apis/networking.istio.io/v1/namespaces/other/virtual-service/shop}}}
                  name: billing
                  requestBodyBufferLimit: "16777216"
                  requestHeadersToRemove: *a5
                  route:
                    cluster: outbound|80||partner.example
                    idleTimeout: 86400s
                    maxGrpcTimeout: 0s
                    retryPolicy: *a9
                    timeout: 0s
                  typedPerFilterConfig: *a7
                - decorator: {operation: 'shop.other.svc.cluster.local:8080/*'}
                  match: {prefix: /}
                  metadata: *a10
                  name: billing
                  requestBodyBufferLimit: "16777216"
                  requestHeadersToRemove: *a5
                  route:
                    cluster: outbound|8080||shop.other.svc.cluster.local
                    idleTimeout: 86400s
                    maxGrpcTimeout: 0s
                    retryPolicy: *a9
                    timeout: 0s
                  typedPerFilterConfig: *a7
  - dynamicActiveClusters:
      - cluster:
          altStatName: outbound|8080||billing.tools.svc.cluster.local;
          circuitBreakers: &a13 {thresholds: [{maxConnections: 4294967295, maxPendingRequests: 4294967295, maxRequests: 4294967295, maxRetries: 4294967295}]}
          commonLbConfig: {healthyPanicThreshold: {}}
          connectTimeout: 10s
          edsClusterConfig: {edsConfig: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, serviceName: outbound|8080||billing.tools.svc.cluster.local}
          filters: &a14
            - name: istio.metadata_exchange
              typedConfig:
                '@type': type.googleapis.com/udpa.type.v1.TypedStruct
                typeUrl: type.googleapis.com/envoy.tcp.metadataexchange.config.MetadataExchange
                value: {enable_discovery: true, protocol: istio-peer-exchange}
          lbPolicy: LEAST_REQUEST
          metadata: {filterMetadata: {istio: {services: [{host: billing.tools.svc.cluster.local, name: billing, namespace: tools}]}}}
          name: outbound|8080||billing.tools.svc.cluster.local
          transportSocketMatches:
            - &a15
              match: {tunnel: http}
              name: hbone
              transportSocket:
                name: envoy.transport_sockets.internal_upstream
                typedConfig:
                  '@type': type.googleapis.com/envoy.extensions.transport_sockets.internal_upstream.v3.InternalUpstreamTransport
                  passthroughMetadata: [{kind: {host: {}}, name: envoy.filters.listener.original_dst}, {kind: {cluster: {}}, name: istio}, {kind: {host: {}}, name: istio}]
                  transportSocket: &a12 {name: envoy.transport_sockets.raw_buffer, typedConfig: {'@type': type.googleapis.com/envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer}}
            - match: {tlsMode: istio}
              name: tlsMode-istio
              transportSocket:
                name: envoy.transport_sockets.tls
                typedConfig:
                  '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
                  commonTlsContext: &a16
                    alpnProtocols: [istio-peer-exchange, istio]
                    combinedValidationContext:
                      defaultValidationContext: {}
                      validationContextSdsSecretConfig: &a18
                        name: ROOTCA
                        sdsConfig: &a11
                          apiConfigSource: {apiType: GRPC, grpcServices: [{envoyGrpc: {clusterName: sds-grpc}}], setNodeOnFirstMessageOnly: true, transportApiVersion: V3}
                          initialFetchTimeout: 0s
                          resourceApiVersion: V3
                    tlsCertificateSdsSecretConfigs: &a19
                      - name: default
                        sdsConfig: *a11
                    tlsParams: {tlsMaximumProtocolVersion: TLSv1_3, tlsMinimumProtocolVersion: TLSv1_2}
                  sni: outbound_.8080_._.billing.tools.svc.cluster.local
            - &a17
              match: {}
              name: tlsMode-disabled
              transportSocket: *a12
          type: EDS
      - cluster:
          altStatName: outbound|8080||shop.other.svc.cluster.local;
          circuitBreakers: *a13
          commonLbConfig: {healthyPanicThreshold: {}}
          connectTimeout: 10s
          edsClusterConfig: {edsConfig: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, serviceName: outbound|8080||shop.other.svc.cluster.local}
          filters: *a14
          lbPolicy: LEAST_REQUEST
          metadata: {filterMetadata: {istio: {services: [{host: shop.other.svc.cluster.local, name: shop, namespace: other}]}}}
          name: outbound|8080||shop.other.svc.cluster.local
          transportSocketMatches:
            - *a15
            - match: {tlsMode: istio}
              name: tlsMode-istio
              transportSocket:
                name: envoy.transport_sockets.tls
                typedConfig:
                  '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
                  commonTlsContext: *a16
                  sni: outbound_.8080_._.shop.other.svc.cluster.local
            - *a17
          type: EDS
      - cluster:
          altStatName: outbound|80||partner.example;
          circuitBreakers: *a13
          commonLbConfig: {healthyPanicThreshold: {}}
          connectTimeout: 10s
          edsClusterConfig: {edsConfig: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, serviceName: outbound|80||partner.example}
          filters: *a14
          lbPolicy: LEAST_REQUEST
          metadata: {filterMetadata: {istio: {external: true, services: [{host: partner.example, name: partner.example, namespace: other}]}}}
          name: outbound|80||partner.example
          transportSocketMatches:
            - *a15
            - *a17
          type: EDS
      - cluster:
          altStatName: outbound|9002||toolpin.toolpin.svc.cluster.local;
          circuitBreakers: {thresholds: [{maxConnections: 1000000, maxPendingRequests: 1000000, maxRequests: 1000000, maxRetries: 4294967295}]}
          commonLbConfig: {healthyPanicThreshold: {}}
          connectTimeout: 10s
          edsClusterConfig: {edsConfig: {ads: {}, initialFetchTimeout: 0s, resourceApiVersion: V3}, serviceName: outbound|9002||toolpin.toolpin.svc.cluster.local}
          filters: *a14
          lbPolicy: LEAST_REQUEST
          metadata:
            filterMetadata:
              istio:
                config: /apis/networking.istio.io/v1/namespaces/toolpin/destination-rule/toolpin
                services: [{host: toolpin.toolpin.svc.cluster.local, name: toolpin, namespace: toolpin}]
          name: outbound|9002||toolpin.toolpin.svc.cluster.local
          transportSocketMatches:
            - *a15
            - name: tlsMode-istio
              transportSocket:
                name: envoy.transport_sockets.tls
                typedConfig:
                  '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
                  commonTlsContext:
                    alpnProtocols: [istio-peer-exchange, istio, h2]
                    combinedValidationContext:
                      defaultValidationContext: {matchSubjectAltNames: [{exact: 'spiffe://cluster.local/ns/toolpin/sa/toolpin'}]}
                      validationContextSdsSecretConfig: *a18
                    tlsCertificateSdsSecretConfigs: *a19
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
