description: The MCP session filter answers the SSE paths of its match_list itself, ahead of every plugin
rules: [C5, H72]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080, host: shop.example.com}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: higress-config, namespace: higress-system}
    data:
      higress: |
        mcpServer:
          enable: true
          sse_path_suffix: /events
          redis: {address: "redis.example.com:6379"}
          match_list:
            - {match_rule_domain: "*", match_rule_path: /docs/own, match_rule_type: prefix, upstream_type: sse}
            - {match_rule_domain: "*", match_rule_path: /docs, match_rule_type: prefix}
            - {match_rule_domain: "*.example.com", match_rule_path: /one/events, match_rule_type: exact}
            - {match_rule_domain: "shop.*", match_rule_path: /tail/events, match_rule_type: suffix}
            - {match_rule_domain: shop.example.com, match_rule_path: /mid/, match_rule_type: contains}
            - {match_rule_domain: other.example.com, match_rule_path: "^/v[0-9]", match_rule_type: regex}
            - {match_rule_domain: "*", match_rule_path: "^/v[0-9]+/(a|b)/events$", match_rule_type: regex}
            - {match_rule_domain: "*", match_rule_path: "(", match_rule_type: regex}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: key-auth, namespace: higress-system}
    spec: {url: "oci://registry.example.com/key-auth:1", phase: AUTHN}
stand_ins:
  key-auth: {require_header: authorization}
requests:
  - path: /docs/events?user=ada
    expect:
      status: 200
      answered_by: golang-filter-mcp-session
      absent: [key-auth]
      response_headers: {content-type: text/event-stream}
      response_body: "data: /docs?user=ada&sessionId="
  - {method: POST, path: /docs/events, expect: {status: 405, answered_by: golang-filter-mcp-session}}
  - {name: a message goes on, method: POST, path: /docs, body: "{}", expect: {status: 401, answered_by: key-auth}}
  - {name: the first rule counts, path: /docs/own/events, expect: {status: 401}}
  - {name: exact, path: /one/events, host: "shop.example.com:8080", expect: {status: 200}}
  - {name: not exact, path: /one/more/events, expect: {status: 401}}
  - {name: another domain, path: /one/events, host: shop.example.org, expect: {status: 401}}
  - {name: suffix, path: /any/tail/events, host: shop.example.org, expect: {status: 200}}
  - {name: contains, path: /a/mid/b/events, expect: {status: 200}}
  - {name: regex, path: /v12/b/events?x=1, expect: {status: 200}}
  - {name: no rule, path: /v12/c/events, expect: {status: 401}}
steps:
  - name: empty the list
    apply:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: higress-config, namespace: higress-system}
        data: {higress: "mcpServer: {enable: true, sse_path_suffix: /events}"}
    listener: kept
    requests:
      - {path: /docs/events, expect: {status: 401, answered_by: key-auth}}
