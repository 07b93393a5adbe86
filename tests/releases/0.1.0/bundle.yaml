roles:
  administrator:
    permissions:
    - '*'
  auditor:
    permissions:
    - view:audit
    - view:usage
    - view:access
    - view:budget
    - view:policy
    - view:settings
    - run:app
  builder:
    permissions:
    - change:app
    - run:app
    - change:agent
    - run:agent
    - change:workflow
    - run:workflow
    - change:knowledge
    - run:knowledge
    - change:tool
    - run:tool
    - change:experiment
    - run:experiment
    - view:model
    - view:usage
    - view:hook
    - view:policy
    - run:model
    - change:skill
  knowledge-editor:
    permissions:
    - change:knowledge
    - run:knowledge
    - view:model
    - run:model
    - run:app
  operator:
    permissions:
    - change:provider
    - change:model
    - change:budget
    - change:operations
    - view:app
    - view:agent
    - view:workflow
    - view:tool
    - view:usage
    - view:settings
    - run:app
    - run:model
  user:
    permissions:
    - run:app
groups:
  service-desk:
    name: Service desk
    roles: []
providers:
  fake:
    type: openai
    base_url: http://127.0.0.1:42671/v1
    timeout: 60
models:
  chat:
    provider: fake
    name: chat
    kind: chat
    parameters: {}
    identity: ''
    default: true
    routing: weight
    deployments: []
    fallbacks: []
    first_token_timeout: 20.0
    batch_size:
    max_input_tokens:
    price:
    - input: '1'
      output: '2'
      cached:
      reasoning:
      currency: USD
      valid_from:
      valid_until:
  embed:
    provider: fake
    name: embed
    kind: embedding
    parameters: {}
    identity: ''
    default: true
    routing: weight
    deployments: []
    fallbacks: []
    first_token_timeout: 20.0
    batch_size:
    max_input_tokens:
    price: []
knowledge:
  it-handbook:
    name: IT handbook
    description: A made-up company's IT rules, in English and Chinese.
    category:
    embedding_model:
    engine: hybrid
    rerank_model:
    translate: false
    graph_model:
    server_url: ''
  kb:
    name: ''
    description: ''
    category:
    embedding_model:
    engine: mixed
    rerank_model:
    translate: false
    graph_model:
    server_url: ''
datasets:
  it-handbook:
    knowledge: it-handbook
    min_size: 100
    max_size: 1000
    overlap: 100
    embedding_model:
    questions: 0
  kb:
    knowledge: kb
    min_size: 100
    max_size: 1000
    overlap: 100
    embedding_model:
    questions: 0
tools:
  erase-device:
    type: script
    description: Locks and erases a lost device.
    input_schema:
      type: object
      properties:
        asset:
          type: string
      required:
      - asset
    output_schema:
    owner: ''
    version: ''
    enabled: true
    roles: []
    confirm: true
    risk: low
    approver:
    judge_model:
    rate_limit:
    daily_quota:
    timeout: 60.0
    idempotent: false
    retries: 1
    cache_seconds: 0
    fallback:
    code: |
      def main(asset):
          return f"{asset.upper()} would now be erased. This demo changes nothing."
  find-asset:
    type: script
    description: Looks up a device by its asset number, such as LT-1042.
    input_schema:
      type: object
      properties:
        asset:
          type: string
      required:
      - asset
    output_schema:
    owner: ''
    version: ''
    enabled: true
    roles: []
    confirm: false
    risk: low
    approver:
    judge_model:
    rate_limit:
    daily_quota:
    timeout: 60.0
    idempotent: false
    retries: 1
    cache_seconds: 0
    fallback:
    code: |
      ASSETS = {"LT-1042": ["Laptop", 2023], "LT-2077": ["Laptop", 2026], "MN-0310": ["Monitor", 2021]}
      def main(asset):
          found = ASSETS.get(asset.upper())
          return {"device": found[0], "issued": found[1]} if found else "There is no such asset."
prompts:
  house:
    description: ''
    parent:
    body: |
      You work at the company's IT help desk. Be brief, and give steps in order.
      {% if entities %}The request names: {{ entities }}.{% endif %}
      {% if urgency == "high" %}It is urgent: start with what to do right now.{% endif %}
skills:
  change-request:
    description: How to write a change request.
    keywords:
    - change request
    - 变更
    body: Ask what will change, why, when, and how to undo it, unless you have 
      been told. Then write those four sections to change-request.docx, and say 
      who must approve it.
    files: {}
    tools: []
    knowledge: []
    category: ''
    users: []
    roles: []
intents:
  account:
    description: Passwords, locked accounts and phishing.
    keywords:
    - password
    - locked
    - phishing
    - 密码
    - 锁定
    - 钓鱼
    patterns: []
    examples:
    - I forgot my password
    - I cannot sign in
    - This e-mail looks fake
    - 我登录不了
    - 账号被锁了
    agents:
    - service-desk
    urgent: false
    escalate: false
  change:
    description: Asking for a change to a system.
    keywords:
    - change request
    - firewall
    - 变更
    - 防火墙
    patterns:
    - (?i)CHG-?\d{4,}
    examples:
    - We need a port opened
    - I want to upgrade the database on Friday
    - 申请周末升级服务器
    agents:
    - assets
    urgent: false
    escalate: false
  device:
    description: Getting or replacing a device.
    keywords:
    - replace
    - replaced
    - monitor
    - 更换
    - 显示器
    patterns:
    - (?i)(?:LT|MN|PH)-\d{4}
    examples:
    - When can I get a new laptop?
    - I need a second screen
    - 我想申请一台新电脑
    agents:
    - assets
    - service-desk
    urgent: false
    escalate: false
  fault:
    description: The VPN, the network or a printer does not work.
    keywords:
    - vpn
    - error
    - wi-fi
    - wifi
    - network
    - printer
    - print
    - 错误
    - 网络
    - 打印
    patterns:
    - (?:\d{1,3}\.){3}\d{1,3}
    examples:
    - I cannot connect from home
    - The internet is very slow
    - Nothing comes out when I print
    - 连不上公司内网
    - 打印机没反应
    agents:
    - technical-support
    - service-desk
    urgent: false
    escalate: false
  lost-device:
    description: A device was lost or stolen.
    keywords:
    - lost
    - stolen
    - 丢
    - 被偷
    patterns: []
    examples:
    - I left my laptop on the train
    - Somebody took my work phone
    - 我的电脑找不到了
    agents:
    - assets
    urgent: true
    escalate: false
  person:
    description: Wants to talk to a person.
    keywords:
    - human
    - real person
    - 人工
    patterns: []
    examples:
    - Let me talk to somebody
    - Put me through to a colleague
    - 我要找客服
    agents: []
    urgent: false
    escalate: true
  ticket:
    description: Where a ticket stands.
    keywords:
    - ticket
    - 工单
    patterns:
    - (?i)INC-?\d{4,}
    examples:
    - Any news on my request?
    - When will somebody look at my case?
    - 我的报修处理到哪一步了
    agents:
    - service-desk
    urgent: false
    escalate: false
agents:
  assets:
    name: ''
    category:
    description: Devices and changes.
    prompt: ''
    model:
    knowledge:
    - it-handbook
    tools:
    - erase-device
    - find-asset
    strategy: standard
    agents: []
    intents: []
    capabilities: []
    options: {}
    memory: window
    files: true
    mcp: []
    skills:
    - change-request
    installed_skills: false
    hooks: []
    tool_choice: auto
    max_tools: 20
    prompts:
    - house
    pick_prompts: false
    history: 10
    temperature:
    max_tokens:
    output_schema:
    connectors: []
    knowledge_as_tool: false
    top_k: 3
    search_mode: ''
    filters: {}
    threshold:
    neighbours: 0
    rerank_model:
    rewrite: true
    sensitive_policy:
    max_steps: 10
    max_seconds: 900.0
    max_cost:
    context_tokens: 32000
  helpdesk:
    name: IT help desk
    category:
    description: ''
    prompt: ''
    model:
    knowledge: []
    tools: []
    strategy: intent
    agents: []
    intents:
    - account
    - change
    - device
    - fault
    - lost-device
    - person
    - ticket
    capabilities: []
    options:
      default: service-desk
      escalate_to: service-desk
      entities:
        error_code: (?i)(?:error|错误)\D{0,6}(0x[0-9a-f]+|\d{3,5})
        asset: (?i)(?<![a-z])(?:LT|MN|PH)-\d{4}
        ip_address: (?<![\d.])(?:\d{1,3}\.){3}\d{1,3}
        ticket: (?i)(?<![a-z])(?:INC|CHG)-?\d{4,}
      urgent_words:
      - urgent
      - outage
      - everybody
      - 紧急
      - 宕机
    memory: user
    files: false
    mcp: []
    skills: []
    installed_skills: false
    hooks: []
    tool_choice: auto
    max_tools: 20
    prompts: []
    pick_prompts: false
    history: 10
    temperature:
    max_tokens:
    output_schema:
    connectors: []
    knowledge_as_tool: false
    top_k: 5
    search_mode: ''
    filters: {}
    threshold:
    neighbours: 0
    rerank_model:
    rewrite: true
    sensitive_policy:
    max_steps: 10
    max_seconds: 900.0
    max_cost:
    context_tokens: 32000
  reader:
    name: ''
    category:
    description: ''
    prompt: ''
    model:
    knowledge:
    - kb
    tools: []
    strategy: standard
    agents: []
    intents: []
    capabilities: []
    options: {}
    memory: window
    files: false
    mcp: []
    skills: []
    installed_skills: false
    hooks: []
    tool_choice: auto
    max_tools: 20
    prompts: []
    pick_prompts: false
    history: 10
    temperature:
    max_tokens:
    output_schema:
    connectors: []
    knowledge_as_tool: false
    top_k: 5
    search_mode: ''
    filters: {}
    threshold:
    neighbours: 0
    rerank_model:
    rewrite: true
    sensitive_policy:
    max_steps: 10
    max_seconds: 900.0
    max_cost:
    context_tokens: 32000
  service-desk:
    name: ''
    category:
    description: Accounts, passwords, tickets and anything else.
    prompt: ''
    model:
    knowledge:
    - it-handbook
    tools: []
    strategy: standard
    agents: []
    intents: []
    capabilities: []
    options: {}
    memory: window
    files: false
    mcp: []
    skills: []
    installed_skills: false
    hooks: []
    tool_choice: auto
    max_tools: 20
    prompts:
    - house
    pick_prompts: false
    history: 10
    temperature:
    max_tokens:
    output_schema:
    connectors: []
    knowledge_as_tool: false
    top_k: 3
    search_mode: ''
    filters: {}
    threshold:
    neighbours: 0
    rerank_model:
    rewrite: true
    sensitive_policy:
    max_steps: 10
    max_seconds: 900.0
    max_cost:
    context_tokens: 32000
  technical-support:
    name: ''
    category:
    description: The VPN, networks, printers and error codes.
    prompt: Find the cause before you suggest a fix.
    model:
    knowledge:
    - it-handbook
    tools: []
    strategy: standard
    agents: []
    intents: []
    capabilities: []
    options: {}
    memory: window
    files: false
    mcp: []
    skills: []
    installed_skills: false
    hooks: []
    tool_choice: auto
    max_tools: 20
    prompts:
    - house
    pick_prompts: false
    history: 10
    temperature:
    max_tokens:
    output_schema:
    connectors: []
    knowledge_as_tool: false
    top_k: 3
    search_mode: ''
    filters: {}
    threshold:
    neighbours: 0
    rerank_model:
    rewrite: true
    sensitive_policy:
    max_steps: 10
    max_seconds: 900.0
    max_cost:
    context_tokens: 32000
workflows:
  flow:
    name: ''
    category:
    description: ''
    nodes:
      start:
        type: start
      ask:
        type: human
        prompt: Go on?
      end:
        type: end
        outputs:
          approved: '{{ ask.approved }}'
    edges:
    - start -> ask
    - ask -> end
    variables: {}
    hooks: []
    schedule: ''
    time_zone: UTC
    schedule_inputs: {}
apps:
  helpdesk:
    name: IT help desk
    description: Ask about the VPN, passwords, devices or changes, or ask for a 
      person.
    category:
    target: agent/helpdesk
    greeting: ''
    suggestions:
    - What does VPN error 809 mean?
    - 如何重置密码？
    - I lost laptop LT-1042
    - I want to talk to a human
    inputs: {}
    prompt: ''
    model:
    knowledge: []
    temperature:
    max_tokens:
    public: true
    groups: []
    review_share: 0
    cost_centre:
    version: ''
    publish: true
  reader:
    name: ''
    description: ''
    category:
    target: agent/reader
    greeting: ''
    suggestions: []
    inputs: {}
    prompt: ''
    model:
    knowledge: []
    temperature:
    max_tokens:
    public: false
    groups: []
    review_share: 0
    cost_centre:
    version: ''
    publish: true
eval_datasets:
  helpdesk:
    description: Model-labelled requests, each with its intent and the document 
      that answers it.
    samples:
    - input: What does VPN error 809 mean?
      expected: fault
      documents:
      - vpn.md
    - input: My account is locked
      expected: account
      documents:
      - accounts.md
    - input: I lost laptop LT-1042
      expected: lost-device
      documents:
      - equipment.md
    - input: When is a monitor replaced?
      expected: device
      documents:
      - equipment.md
    - input: Who approves a change request?
      expected: change
      documents:
      - changes.md
    - input: 工单INC-20431多久会有答复？
      expected: ticket
      documents:
      - changes.md
evaluators:
  right-document:
    type: retrieval
    metric: recall
    k: 3
  right-intent:
    type: classification
    answer: outputs.routing.intent
experiments:
  helpdesk:
    target: app/helpdesk
    dataset: helpdesk
    evaluators:
    - right-document
    - right-intent
    thresholds:
      right-intent: '1'
      right-document: '1'
    tolerance: 0.1
    allow_effects: false
    at_once: 8
    required: false
