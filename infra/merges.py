"""The merge workflow: execute the merge and, if that ends in an error, record the failure."""

from aws_cdk import Duration
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_stepfunctions as sfn
from aws_cdk.aws_stepfunctions_tasks import LambdaInvoke
from constructs import Construct

from infra.nag import suppress
from infra.storage import vended_log_group
from onefold.merges.workflow.tasks import TASK_LIMIT, WORKFLOW_LIMIT, TransientError

TRANSIENT = [
    TransientError.__name__,
    "Lambda.ServiceException",
    "Lambda.AWSLambdaException",
    "Lambda.SdkClientException",
    "Lambda.ClientExecutionTimeoutException",
]
NOT_READY = [
    "Lambda.TooManyRequestsException",  # More merges than the function's concurrency.
    # Lambda takes a function's network and code away after two idle weeks. The next call fails, and brings them back.
    "Lambda.ResourceNotReadyException",
    "Lambda.ENINotReadyException",
    "Lambda.CodeArtifactUserPendingException",
    "Lambda.ResourceConflictException",
]


class MergeWorkflow(Construct):
    """A refused merge is not an error: the execution succeeds, and its output is {"outcome": "refused"}."""

    def __init__(self, scope: Construct, name: str, execute: lambda_.IFunction, fail: lambda_.IFunction) -> None:
        super().__init__(scope, "Merges")
        executing = self._task("Execute", execute, TASK_LIMIT.total_seconds(), retried=TRANSIENT)
        failing = self._task("Settle failure", fail, 90, retried=[sfn.Errors.TASKS_FAILED])
        executing.add_catch(
            failing.next(sfn.Fail(self, "Failed", error="MergeFailed", cause="The merge task ended in an error.")),
            errors=[sfn.Errors.ALL],
            result_path=sfn.JsonPath.DISCARD,
        )
        self.machine = sfn.StateMachine(
            self,
            "Workflow",
            state_machine_name=name,
            definition_body=sfn.DefinitionBody.from_chainable(executing),
            timeout=Duration.seconds(WORKFLOW_LIMIT.total_seconds()),
            logs=sfn.LogOptions(destination=vended_log_group(self, "Logs"), level=sfn.LogLevel.ERROR),
        )
        suppress(self.machine, "IAM5[Resource::*]", "The actions that set up log delivery take no resource.")
        suppress(self.machine, "SF1", "Failures are logged. Every step is in the execution's history for 90 days.")
        suppress(
            self.machine, "SF2", "The functions send no traces. A correlation id follows each merge through the log."
        )

    def _task(self, id: str, function: lambda_.IFunction, seconds: float, retried: list[str]) -> LambdaInvoke:
        task = LambdaInvoke(
            self,
            id,
            lambda_function=function,
            payload_response_only=True,
            task_timeout=sfn.Timeout.duration(Duration.seconds(seconds)),
            retry_on_service_exceptions=False,
        )
        # After these errors the function has not run. Retry for the five minutes that the workflow has to spare.
        task.add_retry(
            errors=NOT_READY,
            interval=Duration.seconds(1),
            max_delay=Duration.seconds(20),
            jitter_strategy=sfn.JitterType.FULL,
            max_attempts=32,
        )
        task.add_retry(errors=retried, interval=Duration.seconds(2), backoff_rate=3, max_attempts=4)
        return task
