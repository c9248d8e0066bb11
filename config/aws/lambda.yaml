AWSTemplateFormatVersion: "2010-09-09"
Description: The table and the rights that `faas-federated lambda` needs, and no more.

Parameters:
  Prefix:
    Type: String
    Default: faas
    AllowedPattern: "[a-z][a-z0-9-]{0,19}"
    Description: The provider's --prefix. Its images are in the ECR repositories PREFIX/NAME.
  OidcIssuer:
    Type: String
    Default: ""
    Description: >-
      The cluster's OIDC issuer as IAM knows it, without https://. If it is empty, the provider's role
      can be assumed by those of this account whose own rights allow that.
  ServiceAccount:
    Type: String
    Default: "federation:faas-federated-lambda"
    Description: With OidcIssuer, the NAMESPACE:NAME of the service account that the provider runs as.

Conditions:
  HasIssuer: !Not [!Equals [!Ref OidcIssuer, ""]]

Resources:
  # It holds every secret's value, so it outlives the stack.
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: provider, AttributeType: S}
        - {AttributeName: record, AttributeType: S}
      KeySchema:
        - {AttributeName: provider, KeyType: HASH}
        - {AttributeName: record, KeyType: RANGE}

  # Every function's code holds this role's credentials, so the role can only write logs.
  FunctionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: write-logs
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogGroup", "logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !Sub "arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/${Prefix}_*"

  ProviderPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: KeepRecords
            Effect: Allow
            Action: ["dynamodb:GetItem", "dynamodb:Query", "dynamodb:PutItem", "dynamodb:DeleteItem"]
            Resource: !GetAtt Table.Arn
          - Sid: RunFunctions
            Effect: Allow
            Action:
              - lambda:CreateFunction
              - lambda:DeleteFunction
              - lambda:GetFunction
              - lambda:InvokeFunction
              - lambda:ListVersionsByFunction
              - lambda:PublishVersion
              - lambda:UpdateFunctionCode
              - lambda:UpdateFunctionConfiguration
            Resource: !Sub "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Prefix}_*"
          - Sid: GiveFunctionsTheirRole
            Effect: Allow
            Action: iam:PassRole
            Resource: !GetAtt FunctionRole.Arn
            Condition: {StringEquals: {"iam:PassedToService": lambda.amazonaws.com}}
          # Lambda uses these rights to check an image, and to let itself pull from the repository.
          - Sid: UseImages
            Effect: Allow
            Action:
              - ecr:BatchGetImage
              - ecr:GetDownloadUrlForLayer
              - ecr:GetRepositoryPolicy
              - ecr:SetRepositoryPolicy
            Resource: !Sub "arn:${AWS::Partition}:ecr:${AWS::Region}:${AWS::AccountId}:repository/${Prefix}/*"
          - Sid: ReadLogs
            Effect: Allow
            Action: logs:FilterLogEvents
            Resource: !Sub "arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/${Prefix}_*"

  ProviderRole:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns: [!Ref ProviderPolicy]
      # The first document is text, since the issuer is part of a key.
      AssumeRolePolicyDocument: !If
        - HasIssuer
        - !Sub |
          {"Version": "2012-10-17", "Statement": [{
            "Effect": "Allow",
            "Principal": {"Federated": "arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/${OidcIssuer}"},
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Condition": {"StringEquals": {
              "${OidcIssuer}:aud": "sts.amazonaws.com",
              "${OidcIssuer}:sub": "system:serviceaccount:${ServiceAccount}"
            }}
          }]}
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
              Action: sts:AssumeRole

Outputs:
  Table:
    Description: For --table.
    Value: !Ref Table
  FunctionRole:
    Description: For --role.
    Value: !GetAtt FunctionRole.Arn
  ProviderRole:
    Description: The role for the provider itself.
    Value: !GetAtt ProviderRole.Arn
  ProviderPolicy:
    Description: The same rights as a policy, for an IAM user where a cluster has no OIDC issuer.
    Value: !Ref ProviderPolicy
