"""What starts attempts and sees them to their end: Step Functions on AWS, and a worker on one machine.

Step Functions calls the two `tasks`: one executes a merge or a batch, and one fails what that left unfinished. On one
machine, `local_worker` does the same. Each minute, the `reconciler` cleans up after workflows that were lost or ended.
"""
