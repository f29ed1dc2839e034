description: Higress's chart turns metadata exchange off. Switched on, it comes after cors
rules: [B2, B5]
dialects: higress
set: {PILOT_ENABLE_METADATA_EXCHANGE: true}
requests:
  - expect: {exact_order: [custom_response, compressor, cors, mx, rbac, local_ratelimit, fault, router]}
