AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Fusion AIDE on Lambda, over your own PostgreSQL with pgvector.

Parameters:
  ImageUri:
    Type: String
    Description: The image built from infra/Dockerfile, in an ECR repository of this region.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
  SettingsArn:
    Type: String
    Description: The full ARN of a secret that holds a JSON object of variables, with AIDE_DATABASE_URL among them.
    AllowedPattern: arn:[a-z-]+:secretsmanager:[^,*]+
  PublicUrl:
    Type: String
    Default: ""
    Description: Your own address for the HTTP API, such as https://aide.example.com. Empty for the API's.
    AllowedPattern: (https://[^/]+)?
  Socket:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to make a WebSocket API. Without one the chat polls.
  WebConcurrency:
    Type: Number
    Default: 20
    MinValue: 0
    Description: Web instances at once, each with database connections. It is reserved; 0 reserves and caps nothing.
  WorkerConcurrency:
    Type: Number
    Default: 10
    MinValue: 2
    MaxValue: 1000
    Description: Workers that the queue may start at once, each with database connections.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Private subnets that reach the database and, by NAT, AWS and your models. Empty for no VPC.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Needed with SubnetIds.

Conditions:
  HasPublicUrl: !Not [!Equals [!Ref PublicUrl, ""]]
  HasSocket: !Equals [!Ref Socket, "true"]
  HasWebCap: !Not [!Equals [!Ref WebConcurrency, "0"]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]

Globals:
  Function:
    Architectures: [!Ref Architecture]
    VpcConfig: !If
      - InVpc
      - { SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds }
      - !Ref AWS::NoValue
    Environment:
      Variables:
        AIDE_HOME: /tmp/aide
        AIDE_SECRETS_ARNS: !Sub ${SecretKey},${SettingsArn}
        AIDE_QUEUE_URL: !Ref Queue
        # The regional address: for a new bucket the global one redirects, which a browser's upload cannot follow.
        AIDE_STORAGE_URL: !Sub s3://${Bucket}?region=${AWS::Region}&addressing=virtual
        AIDE_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint]
        AIDE_SOCKET_URL: !If [HasSocket, !Sub "${SocketApi.ApiEndpoint}/live", ""]
        AIDE_LEASE_SECONDS: "60"

Resources:
  SecretKey:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Description: Encrypts the secrets that Fusion AIDE keeps in its database.
      GenerateSecretString:
        SecretStringTemplate: "{}"
        GenerateStringKey: AIDE_SECRET_KEY
        PasswordLength: 64
        ExcludePunctuation: true

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ ServerSideEncryptionByDefault: { SSEAlgorithm: AES256 } }]
      PublicAccessBlockConfiguration:
        { BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true }
      CorsConfiguration:
        CorsRules:
          - AllowedOrigins: [!If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint]]
            AllowedMethods: [POST]
            AllowedHeaders: ["*"]
      LifecycleConfiguration:
        Rules:
          - { Status: Enabled, Prefix: incoming/, ExpirationInDays: 1 }
          - { Status: Enabled, AbortIncompleteMultipartUpload: { DaysAfterInitiation: 1 } }
  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: { Bool: { aws:SecureTransport: "false" } }

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 5400 # six times the worker's timeout, as AWS advises
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 5 }
  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  Access:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: [!Ref SecretKey, !Ref SettingsArn] }
          - { Effect: Allow, Action: [sqs:SendMessage, sqs:GetQueueAttributes], Resource: !GetAtt Queue.Arn }
          - { Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn }
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload]
            Resource: !Sub ${Bucket.Arn}/*
          - !If
            - HasSocket
            - Effect: Allow
              Action: execute-api:ManageConnections
              Resource: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/live/*
            - !Ref AWS::NoValue

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 30

  Web:
    Type: AWS::Serverless::Function
    Properties:
      PackageType: Image
      ImageUri: !Ref ImageUri
      ImageConfig:
        EntryPoint: [/opt/aide/bin/python, -m, awslambdaric]
        Command: [aide.config.serverless.handler]
      Timeout: 29
      MemorySize: 2048
      ReservedConcurrentExecutions: !If [HasWebCap, !Ref WebConcurrency, !Ref AWS::NoValue]
      LoggingConfig: { LogGroup: !Ref Logs }
      Policies: [!Ref Access]

  Worker:
    Type: AWS::Serverless::Function
    Properties:
      PackageType: Image
      ImageUri: !Ref ImageUri
      ImageConfig:
        EntryPoint: [/opt/aide/bin/python, -m, awslambdaric]
        Command: [aide.config.serverless.handler]
      Timeout: 900
      MemorySize: 3008
      EphemeralStorage: { Size: 2048 }
      RecursiveLoop: Allow # it sends to the queue that triggers it, a chain that Lambda would otherwise cut
      LoggingConfig: { LogGroup: !Ref Logs }
      Policies: [!Ref Access]
      EventInvokeConfig: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 } # the next tick is the retry
      Events:
        Messages:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref WorkerConcurrency }
        Tick:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)
            Input: '{"aide": "tick"}'

  # The APIs are declared apart from their routes, so that the functions can be given their addresses.
  HttpApi:
    Type: AWS::ApiGatewayV2::Api
    Properties: { Name: !Ref AWS::StackName, ProtocolType: HTTP }
  HttpIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Web.Arn
      PayloadFormatVersion: "2.0"
  HttpRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref HttpApi, RouteKey: $default, Target: !Sub "integrations/${HttpIntegration}" }
  HttpStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties: { ApiId: !Ref HttpApi, StageName: $default, AutoDeploy: true }
  HttpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Web
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${HttpApi}/*

  SocketApi:
    Type: AWS::ApiGatewayV2::Api
    Condition: HasSocket
    Properties:
      Name: !Sub ${AWS::StackName}-socket
      ProtocolType: WEBSOCKET
      RouteSelectionExpression: $request.body.action
  SocketIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: HasSocket
    Properties:
      ApiId: !Ref SocketApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${Web.Arn}/invocations
  SocketConnect:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasSocket
    Properties: { ApiId: !Ref SocketApi, RouteKey: $connect, Target: !Sub "integrations/${SocketIntegration}" }
  SocketDisconnect:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasSocket
    Properties: { ApiId: !Ref SocketApi, RouteKey: $disconnect, Target: !Sub "integrations/${SocketIntegration}" }
  SocketDefault:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasSocket
    Properties: { ApiId: !Ref SocketApi, RouteKey: $default, Target: !Sub "integrations/${SocketIntegration}" }
  SocketStage:
    Type: AWS::ApiGatewayV2::Stage
    Condition: HasSocket
    DependsOn: [SocketConnect, SocketDisconnect, SocketDefault]
    Properties: { ApiId: !Ref SocketApi, StageName: live, AutoDeploy: true }
  SocketPermission:
    Type: AWS::Lambda::Permission
    Condition: HasSocket
    Properties:
      FunctionName: !Ref Web
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/*

Outputs:
  Url:
    Value: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint]
  HttpApiId:
    Description: Map your own domain to it.
    Value: !Ref HttpApi
  WorkerName:
    Description: 'Invoke it with {"aide": "migrate"} after each deployment.'
    Value: !Ref Worker
  BucketName:
    Value: !Ref Bucket
  SecretKeyArn:
    Value: !Ref SecretKey
