"""The CDK stack. Start at `stack`, which reads `settings` and `sizes` and composes the constructs of other modules."""
