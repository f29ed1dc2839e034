description: A filter merges the configs of its routes into its own, takes an update, and can refuse one
rules: [H33]
dialects: [istio-1.30]
proxy: {role: gateway, port: 8080, host: shop.example.com}
resources: [../k8s/gateway.yaml, ../k8s/puppet.yaml, ../k8s/puppet-routes.yaml]
modules: {puppet: ../filter.so}
requests:
  - name: the virtual host's
    headers: {on-headers: "find:config:level"}
    expect: {upstream_headers: {x-found: filter+host}}
  - name: then the route's. Go holds three parsed configs and two merged ones
    headers: {x-tier: gold, on-headers: "find:config:level find:configs"}
    expect: {upstream_headers: {x-found: "filter+host+route,5"}}
  - name: switched off
    path: /quiet
    headers: {on-headers: "reply:403"}
    expect: {status: 200, absent: [puppet]}
steps:
  - name: an update
    apply: [../k8s/puppet-update.yaml]
    requests:
      - headers: {x-tier: gold, on-headers: "find:config:level"}
        expect: {upstream_headers: {x-found: update+host+route}}
  - name: an update that the filter refuses
    apply: [../k8s/puppet-refused.yaml]
    rejected: the level is missing
