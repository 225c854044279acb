"""What starts attempts and sees them to their end: Step Functions on AWS, and a worker on one machine."""
