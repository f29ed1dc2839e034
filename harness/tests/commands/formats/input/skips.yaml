description: it needs an Envoy that is not there yet
dialects: [istio-1.30]
min_envoy: "9.0"
proxy: {role: gateway, namespace: istio-system, port: 8080}
requests: [{expect: {status: 200}}]
