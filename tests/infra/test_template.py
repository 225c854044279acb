"""What the synthesized stack does, read from its template."""

import json
import re
import subprocess
import sys
from fnmatch import fnmatch

import pytest

from onefold.aws.metrics import NAMESPACE
from onefold.aws.settings import StackSettings
from onefold.edges import Topic
from onefold.merges.execution.steps import STATEMENT_LIMIT
from onefold.metrics import Metric
from tests.support.stacks import ROOT, THEIR_DATABASE, THEIR_NETWORK, id_in, run_app, synthesize

pytestmark = pytest.mark.timeout(600)  # The first test builds the layer and synthesizes three stacks.

EARLIER_VAULT = "arn:aws:secretsmanager:us-east-1:123456789012:secret:earlier-AbCdEf"
VAULT_USERS = {"api", "deliver", "import_records", "migrate"}
WORKERS = {"route", "deliver", "import_records", "scan", "watch"}
LINT_EXCEPTIONS = {"W3005": "CDK writes a DependsOn for each role, although a GetAtt already implies it."}


@pytest.fixture
def stack():
    return synthesize()


@pytest.fixture
def their_stack():
    """On the team's network and database, in an account with no concurrency to reserve."""
    return synthesize(
        **THEIR_NETWORK,
        **THEIR_DATABASE,
        databaseSecurityGroupId="sg-0123456789abcdef0",
        databaseSecretKeyArn="arn:aws:kms:us-east-1:123456789012:key/11111111-2222-3333-4444-555555555555",
        vaultSecretArn=EARLIER_VAULT,
        vaultSecretKeyArn="arn:aws:kms:us-east-1:123456789012:key/99999999-2222-3333-4444-555555555555",
        reserveConcurrency="false",
        email="on-call@example.com",
    )


@pytest.fixture
def larger_stack():
    """Its functions differ from those of `stack` by one file of the layer, and nothing else."""
    return synthesize(
        highlyAvailable="true", postgresVersion="16.11", protect="false", databaseCa=str(ROOT / "LICENSE")
    )


def listed(value):
    return value if isinstance(value, list) else [value]


def statements(stack, function):
    [policy] = stack.follow(stack.functions[function]["Role"])["Policies"]
    return policy["PolicyDocument"]["Statement"]


def who_may(stack, action, resource=""):
    """The functions that are allowed the action on something with `resource` in its name."""
    return {
        function
        for function in stack.functions
        for each in statements(stack, function)
        if each["Effect"] == "Allow"
        and any(fnmatch(action, allowed) for allowed in listed(each["Action"]))
        and any(it == "*" or resource in stack.text(it) for it in listed(each["Resource"]))
    }


def test_cdk_nag_and_cfn_lint_find_nothing(stack, their_stack, larger_stack, tmp_path):
    for number, each in enumerate([stack, their_stack, larger_stack]):
        assert "WARNING" not in each.warnings
        (tmp_path / f"{number}.json").write_text(json.dumps(each.json))
    lint = [sys.executable, "-c", "from cfnlint.runner import main; main()", "--ignore-checks", *LINT_EXCEPTIONS]
    run = subprocess.run([*lint, "--template", *tmp_path.glob("*.json")], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "")


def test_a_bad_setting_stops_the_synth_with_one_line(tmp_path):
    run = run_app(tmp_path, databaseHots="crm.example.com")
    assert (run.returncode, run.stderr) == (1, "onefold:databaseHots: No such setting.\n")
    assert not list(tmp_path.rglob("*.template.json"))


def test_every_handler_is_deployed_on_arm_with_the_one_layer_and_its_own_role(stack):
    assert set(stack.functions) == {path.stem for path in (ROOT / "functions").glob("[a-z]*.py")}
    [layer] = stack.by_id("Lambda::LayerVersion")
    for function in stack.functions.values():
        assert (function["Architectures"], function["Layers"]) == (["arm64"], [{"Ref": layer}])
    assert len({id_in(function["Role"]) for function in stack.functions.values()}) == len(stack.functions)


def test_the_environment_gives_the_runtime_all_that_it_reads(stack, monkeypatch):
    for name, value in stack.functions["api"]["Environment"]["Variables"].items():
        monkeypatch.setenv(name, "5432" if name.endswith("PORT") else stack.text(value))
    settings = StackSettings()
    assert set(settings.queues) == set(Topic) - {Topic.MERGE}
    assert settings.queues[Topic.DELIVER] == stack.queues["deliver"]
    assert settings.state_machine.endswith(f":{stack.only('StepFunctions::StateMachine')['StateMachineName']}")


def test_no_statement_outlives_its_function(stack):
    for function in stack.functions.values():
        assert int(function["Environment"]["Variables"]["ONEFOLD_STATEMENT_TIMEOUT_SECONDS"]) < function["Timeout"]
    assert stack.functions["api"]["Timeout"] < 30  # The gateway gives up then.


def test_a_scan_has_three_gigabytes_and_fifteen_minutes(stack):
    assert (stack.functions["scan"]["MemorySize"], stack.functions["scan"]["Timeout"]) == (3008, 900)


def test_a_nudge_stays_hidden_while_it_is_worked_on_and_dies_after_five_tries(stack):
    assert set(stack.queues) == WORKERS
    for worker, id in stack.queues.items():
        queue = stack.resources[id]["Properties"]
        assert queue["VisibilityTimeout"] >= 6 * stack.functions[worker]["Timeout"]
        assert queue["RedrivePolicy"]["maxReceiveCount"] >= 5
        assert stack.follow(queue["RedrivePolicy"]["deadLetterTargetArn"])["MessageRetentionPeriod"] == 14 * 86400


def test_workers_report_failures_by_item_and_may_nudge_themselves(stack):
    for mapping in stack.all("Lambda::EventSourceMapping"):
        assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert {name for name, each in stack.functions.items() if each.get("RecursiveLoop") == "Allow"} == WORKERS


def test_every_function_is_capped_by_its_queue_or_a_reservation(stack, their_stack):
    assert all(
        2 <= each["ScalingConfig"]["MaximumConcurrency"] <= 8 for each in stack.all("Lambda::EventSourceMapping")
    )
    assert {name for name, each in stack.functions.items() if "ReservedConcurrentExecutions" not in each} == WORKERS
    assert not any("ReservedConcurrentExecutions" in each for each in their_stack.functions.values())


def test_the_workflow_outlasts_its_task_and_the_task_its_function(stack):
    task = stack.workflow["States"]["Execute"]
    assert (stack.workflow["TimeoutSeconds"], task["TimeoutSeconds"]) == (21 * 60, 15 * 60)
    assert STATEMENT_LIMIT.total_seconds() < stack.functions["execute_merge"]["Timeout"] < task["TimeoutSeconds"]
    assert stack.only("StepFunctions::StateMachine").get("StateMachineType", "STANDARD") == "STANDARD"


def test_only_transient_errors_are_retried_and_all_else_is_caught(stack):
    task = stack.workflow["States"]["Execute"]
    retried = {error for retry in task["Retry"] for error in retry["ErrorEquals"]}
    assert {"TransientError", "Lambda.TooManyRequestsException", "Lambda.ServiceException"} <= retried
    assert not {error for error in retried if error.startswith(("States.", "Sandbox.")) or error == "Lambda.Unknown"}
    [catch] = task["Catch"]
    assert catch["ErrorEquals"] == ["States.ALL"]
    assert stack.workflow["States"][catch["Next"]]["Resource"].endswith(":fail_merge:live")


@pytest.mark.parametrize("state", ["Execute", "Settle failure"])
@pytest.mark.parametrize("error", ["ResourceNotReady", "ENINotReady", "CodeArtifactUserPending", "ResourceConflict"])
def test_a_task_waits_minutes_for_a_function_that_has_gone_inactive(stack, state, error):
    retry = next(
        each for each in stack.workflow["States"][state]["Retry"] if f"Lambda.{error}Exception" in each["ErrorEquals"]
    )
    assert retry["MaxAttempts"] * retry["MaxDelaySeconds"] / 2 >= 300  # Full jitter halves the average wait.


def test_nothing_is_turned_on_that_no_function_uses(stack):
    assert not stack.only("RDS::DBCluster").get("EnableIAMDatabaseAuthentication")
    assert not any("EphemeralStorage" in each for each in stack.functions.values())


def test_the_reconciler_runs_each_minute(stack):
    schedule = stack.only("Scheduler::Schedule")
    assert (schedule["ScheduleExpression"], schedule["State"]) == ("rate(1 minute)", "ENABLED")
    assert stack.text(schedule["Target"]["Arn"]).endswith(":reconcile:live")


def test_each_function_may_do_only_what_it_needs(stack):
    assert who_may(stack, "secretsmanager:GetSecretValue", "VaultKey") == VAULT_USERS
    assert who_may(stack, "sts:AssumeRole") == {"api", "deliver"}
    assert who_may(stack, "states:StartExecution") == {"api", "execute_merge", "reconcile"}
    assert who_may(stack, "states:DescribeExecution") == who_may(stack, "sns:Publish") == {"reconcile"}
    assert who_may(stack, "s3:GetObject") == who_may(stack, "s3:PutObject") == {"api", "import_records"}
    assert who_may(stack, "sqs:SendMessage", stack.queues["deliver"]) == {"api", "route", "deliver", "reconcile"}
    assert who_may(stack, "sqs:SendMessage", stack.queues["watch"]) == {"api", "watch", "reconcile"}
    assert {worker for worker, id in stack.queues.items() if "watch" in who_may(stack, "sqs:SendMessage", id)} == {
        "route",
        "watch",
    }
    for worker, queue in stack.queues.items():
        assert who_may(stack, "sqs:ReceiveMessage", queue) == {worker}


def test_no_function_has_a_wildcard_action_or_may_act_on_every_resource(stack):
    for function in stack.functions:
        assert "ManagedPolicyArns" not in stack.follow(stack.functions[function]["Role"])
        [denied] = [each["Action"] for each in statements(stack, function) if each["Effect"] == "Deny"]
        for each in statements(stack, function):
            assert "*" not in "".join(listed(each["Action"]))
            assert each["Resource"] != "*" or each["Action"] == denied


def test_a_receivers_role_is_assumed_only_with_an_external_id(stack):
    [assume] = [each for each in statements(stack, "deliver") if each["Action"] == "sts:AssumeRole"]
    assert assume["Condition"] == {"Null": {"sts:ExternalId": "false"}}


def test_migrations_run_after_the_database_is_up_and_before_any_alias_moves(stack):
    schema = stack.resources["Schema"]
    assert set(stack.by_id("RDS::DBInstance")) | set(stack.by_id("EC2::SecurityGroupIngress")) <= set(
        schema["DependsOn"]
    )
    waiting = {
        stack.handler_behind(id)
        for id in stack.by_id("Lambda::Alias")
        if "Schema" in stack.resources[id].get("DependsOn", ())
    }
    assert waiting == set(stack.functions) - {"migrate"}


def test_a_change_of_the_layer_alone_moves_every_alias(stack, larger_stack):
    assert stack.functions["api"] | {"Description": ""} == larger_stack.functions["api"] | {"Description": ""}
    assert not set(stack.by_id("Lambda::Version")) & set(larger_stack.by_id("Lambda::Version"))


def test_the_database_is_private_encrypted_protected_and_backed_up(stack):
    [(id, cluster)] = stack.by_id("RDS::DBCluster").items()
    assert cluster["StorageEncrypted"] is cluster["DeletionProtection"] is cluster["ManageMasterUserPassword"] is True
    assert (cluster["BackupRetentionPeriod"], stack.resources[id]["DeletionPolicy"]) == (14, "Snapshot")
    assert stack.follow(cluster["DBClusterParameterGroupName"])["Parameters"]["rds.force_ssl"] == "1"
    assert stack.only("RDS::DBInstance")["PubliclyAccessible"] is False
    [functions] = stack.functions["api"]["VpcConfig"]["SecurityGroupIds"]
    assert stack.only("EC2::SecurityGroupIngress")["SourceSecurityGroupId"] == functions


def test_what_a_backup_needs_outlives_the_stack_under_the_same_name(stack):
    """A new logical id or recipe would make a new, empty database or a key that opens nothing."""
    assert set(stack.by_id("RDS::DBCluster")) == {"DatabaseCluster5B53A178"}
    vault_key, key = stack.resources["StorageVaultKeyF0356DCA"], stack.resources["StorageKeyBAA9457B"]
    assert vault_key["Properties"]["GenerateSecretString"] == {"ExcludePunctuation": True, "PasswordLength": 64}
    assert vault_key["DeletionPolicy"] == key["DeletionPolicy"] == "RetainExceptOnCreate"


def test_high_availability_adds_a_standby_and_a_second_way_out(larger_stack):
    assert [each["PromotionTier"] <= 1 for each in larger_stack.all("RDS::DBInstance")] == [True, True]
    assert len({id_in(each["SubnetId"]) for each in larger_stack.all("EC2::NatGateway")}) == 2


def test_a_team_can_bring_its_own_network_and_database(their_stack):
    assert not their_stack.all("EC2::VPC") + their_stack.all("RDS::DBCluster")
    for name, function in their_stack.functions.items():
        assert function["VpcConfig"]["SubnetIds"] == THEIR_NETWORK["subnetIds"].split(",")
        assert function["Environment"]["Variables"]["ONEFOLD_DATABASE_HOST"] == "crm.example.com"
        assert name in who_may(their_stack, "secretsmanager:GetSecretValue", THEIR_DATABASE["databaseSecretArn"])
        assert name in who_may(their_stack, "kms:Decrypt", "key/11111111")
    assert their_stack.only("EC2::SecurityGroupIngress")["GroupId"] == "sg-0123456789abcdef0"


def test_a_new_stack_can_read_what_an_earlier_one_sealed(their_stack):
    assert not their_stack.all("SecretsManager::Secret")
    assert their_stack.functions["deliver"]["Environment"]["Variables"]["ONEFOLD_VAULT_SECRET"] == EARLIER_VAULT
    assert who_may(their_stack, "secretsmanager:GetSecretValue", EARLIER_VAULT) == VAULT_USERS
    assert who_may(their_stack, "kms:Decrypt", "key/99999999") == VAULT_USERS


def test_the_clusters_version_can_be_chosen(larger_stack):
    assert larger_stack.only("RDS::DBCluster")["EngineVersion"] == "16.11"
    assert larger_stack.only("RDS::DBClusterParameterGroup")["Family"] == "aurora-postgresql16"


def test_logs_outlive_a_failed_first_deploy_and_fill_no_policy_of_the_account(stack):
    assert {stack.resources[id]["DeletionPolicy"] for id in stack.by_id("Logs::LogGroup")} == {"Retain"}
    [workflow] = stack.only("StepFunctions::StateMachine")["LoggingConfiguration"]["Destinations"]
    access = stack.only("ApiGatewayV2::Stage")["AccessLogSettings"]
    names = {
        stack.text(stack.follow(arn)["LogGroupName"], {"AWS::StackName": "Onefold", "AWS::StackId": "stack/Onefold/7"})
        for arn in (workflow["CloudWatchLogsLogGroup"]["LogGroupArn"], access["DestinationArn"])
    }
    assert names == {"/aws/vendedlogs/Onefold/Api/7", "/aws/vendedlogs/Onefold/Merges/7"}


def test_uploads_are_private_and_expire(stack):
    bucket = stack.only("S3::Bucket")
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert bucket["LifecycleConfiguration"]["Rules"] == [{"ExpirationInDays": 8, "Status": "Enabled"}]


def test_the_api_is_throttled_and_logs_no_query_or_header(stack):
    stage = stack.only("ApiGatewayV2::Stage")
    assert stage["DefaultRouteSettings"]["ThrottlingRateLimit"] == 500
    assert "$context.requestId" in stage["AccessLogSettings"]["Format"]
    assert not re.search("query|header", stage["AccessLogSettings"]["Format"], re.IGNORECASE)
    assert stack.text(stack.only("ApiGatewayV2::Integration")["IntegrationUri"]).endswith(":api:live")


def test_only_the_gateway_is_given_leave_to_invoke_a_function(stack):
    assert stack.text(stack.only("Lambda::Permission")["FunctionName"]).endswith(":api:live")


def test_every_alarm_reaches_someone_and_has_an_entry_in_the_runbook(stack, their_stack):
    entries = re.findall(r"(?m)^### (\w+)$", (ROOT / "docs" / "runbook.md").read_text())
    alarms = stack.all("CloudWatch::Alarm")
    assert sorted(each["AlarmName"].removeprefix("Onefold-") for each in alarms) == sorted(entries)
    [topic] = {id_in(action) for each in alarms for action in each["AlarmActions"]}
    [topic_policy] = [each for each in stack.all("SNS::TopicPolicy") if each["Topics"] == [{"Ref": topic}]]
    for policy in topic_policy["PolicyDocument"], stack.only("KMS::Key")["KeyPolicy"]:
        assert {"Service": "cloudwatch.amazonaws.com"} in [each["Principal"] for each in policy["Statement"]]
    assert {"Ref": topic} in [each["TopicArn"] for each in their_stack.all("SNS::Subscription")]


def test_silence_from_the_reconciler_is_an_alarm(stack):
    [alarm] = [each for each in stack.all("CloudWatch::Alarm") if each.get("MetricName") == Metric.ROUNDS]
    assert (alarm["TreatMissingData"], alarm["ComparisonOperator"]) == ("breaching", "LessThanThreshold")
    service = stack.functions["reconcile"]["Environment"]["Variables"]["POWERTOOLS_SERVICE_NAME"]
    assert (alarm["Namespace"], alarm["Dimensions"]) == (NAMESPACE, [{"Name": "service", "Value": service}])


def test_the_watcher_is_small_and_its_absence_is_an_alarm(stack):
    watch = stack.functions["watch"]
    assert (watch["MemorySize"], watch["Timeout"]) == (256, 300)  # Its cost in the manual rests on these.
    [alarm] = [each for each in stack.all("CloudWatch::Alarm") if each["AlarmName"] == "Onefold-MissingWatcher"]
    watched = {each["MetricStat"]["Metric"]["MetricName"] for each in alarm["Metrics"] if "MetricStat" in each}
    assert (watched, alarm["TreatMissingData"]) == ({Metric.MISSING_WATCHER, "Errors"}, "notBreaching")


def test_an_error_at_the_end_of_the_longest_invocation_is_an_alarm(stack):
    """Lambda dates the error by the invocation's start."""
    [alarm] = [each for each in stack.all("CloudWatch::Alarm") if each["AlarmName"] == "Onefold-FunctionErrors"]
    assert alarm["DatapointsToAlarm"] == 1
    assert alarm["EvaluationPeriods"] * 60 > max(each["Timeout"] for each in stack.functions.values())


def test_each_dead_letter_queue_and_each_function_is_watched(stack):
    watched = json.dumps(stack.all("CloudWatch::Alarm"))
    dead_letters = [
        id_in(each["RedrivePolicy"]["deadLetterTargetArn"])
        for each in stack.all("SQS::Queue")
        if "RedrivePolicy" in each
    ]
    assert all(id in watched for id in [*dead_letters, *stack.by_id("Lambda::Function")])
    assert all(len(each.get("Metrics", ())) <= 11 for each in stack.all("CloudWatch::Alarm"))  # Ten and their sum.


def test_the_dashboard_shows_each_faults_code_under_the_name_that_the_log_gives_it(stack):
    assert "message, error, code," in json.dumps(stack.only("CloudWatch::Dashboard"))
