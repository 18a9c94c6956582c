# The conformance checks that fail for 2026-07-28. The revision requires none of them.
server:
  # It looks for its tool by bare name, and the gateway lists fx__json_schema_2020_12_tool.
  # conformance.test.js checks instead that every tool's schema is listed unchanged.
  - json-schema-2020-12:json-schema-2020-12-tool-found
  # Tasks are an optional extension, which the gateway does not offer.
  - tasks-capability-negotiation
  - tasks-dispatch-and-envelope
  - tasks-lifecycle
  - tasks-mrtr-composition
  - tasks-mrtr-input
  - tasks-request-headers
  - tasks-request-state-removal
  - tasks-required-task-error
  - tasks-wire-fields
