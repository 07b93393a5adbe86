# The words of /api/docs. An example is the body of a POST, and they run in this order.
description: |
  Send `Authorization: Bearer TOKEN`, or press **Authorize**.

  | Token | Comes from | May |
  |---|---|---|
  | A user's | `aide token user/NAME`, or the [console](/admin/core/usertoken/add/) | Do what that user may |
  | An app's | `aide token app/KEY`, or `POST /api/app-token/` | Run that app, for any `user` that your server names |

  **From nothing to an answer.** Each of these has an example that works as it is, once there is a default chat model.

  1. `POST /api/knowledge/`, then `POST /api/document/` with `knowledge` and `file` as a multipart form.
  2. Poll `GET /api/document/{id}/` until it is `ready`, and try `POST /api/retrieval/search`.
  3. `POST /api/tool/`, `POST /api/agent/`, and `POST /api/app/` with `publish`.
  4. `POST /api/app-token/`, and with that token `POST /api/app-runtime/chat`.
  5. If the run is `paused`, `POST /api/run/{id}/resume` with its `pause.token`.
  6. With the user's token, `GET /api/trace/{id}/`. Other people's runs, an app's among them, need `view:trace`.

  **Definitions** name each other by key, and have a bundle's fields. An unknown field is an error, and one that PUT or
  PATCH leaves out keeps its value. Where there is a `type`, its own settings go beside it: see the Schema tab.

  **A run** that fails is still status 200: read its `status` and `error`. With `stream`, the answer is server-sent
  events, each a JSON object with a `type`. A run outlives its connection.

  | `type` | Holds |
  |---|---|
  | `run.started` | `run`, the id, and `conversation`. Send that `conversation` with the next message. |
  | `step.started`, `step.finished` | `step`, `kind`, `name`, `status` |
  | `text.delta`, `reasoning.delta`; `text.snapshot` | `text`, to append; to replace what came before |
  | `citations`, `outputs` | All of them so far |
  | `run.paused`, `run.finished` | `run`, the run object |

  **Errors** have a `code` and a `detail` that names the cause: 400 or 422 for a bad request, 401 for a bad token, 403
  for a missing permission, 404 also for what is somebody else's, 409 for a conflict, 413 for a body that is too large,
  and 429, with `Retry-After`, for a rate limit or a budget.
tags:
  app-runtime: Chat with a published app, and what it keeps for each user
  run: Follow, cancel, resume and retry
  v1: OpenAI-compatible
  knowledge: Knowledge bases
  document: Their files
  retrieval: Search
  tool: What agents call
  agent: Prompts with their knowledge and tools
  agent-runtime: Chat with an agent's draft
  app: What is published, and its versions
  app-token: Tokens that run one app
  trace: Runs with their spans
examples:
  knowledge/: {key: policies, name: HR policies}
  retrieval/search: {knowledge: [policies], query: annual leave}
  tool/: {key: clock, type: function, function: time, confirm: true}
  tool-runtime/call: {tool: clock, inputs: {}}
  agent/: {key: hr, prompt: You answer staff questions., knowledge: [policies], tools: [clock]}
  agent-runtime/chat: {agent: hr, message: "How much leave do I have?"}
  app/: {key: hr, target: agent/hr, publish: true}
  app-token/: {app: hr, name: intranet}
  app-runtime/chat: {app: hr, message: "What time is it?", user: employee-7, stream: false}
  workflow/:
    key: greet
    nodes:
      start: {type: start, inputs: {name: string}}
      end: {type: end, outputs: {greeting: "Hello, {{ start.name }}."}}
    edges: [start -> end]
  workflow-execution/: {workflow: greet, inputs: {name: world}}
  /v1/chat/completions: {model: hr, messages: [{role: user, content: "How much leave do I have?"}]}
  run/{id}/resume: {token: The run's pause.token, values: {approved: true}}
# Only what is needed: "Try it out" fills in every field of a form, and today's date would let the document expire.
upload:
  type: object
  required: [knowledge, file]
  properties:
    knowledge: {type: string, examples: [policies], description: Its key. The form also takes the JSON body's fields.}
    file: {type: string, format: binary}
