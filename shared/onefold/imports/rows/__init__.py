"""From parsed rows to records: which record each row is about, and what it changes there."""
