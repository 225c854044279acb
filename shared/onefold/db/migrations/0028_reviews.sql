-- The pairs that a review sheet says are not duplicates. They take effect with their batch's approval.
CREATE TABLE onefold.batch_dismissals (
    batch_id text COLLATE "C" NOT NULL REFERENCES onefold.merge_batches ON DELETE CASCADE,
    one      text COLLATE "C" NOT NULL,
    other    text COLLATE "C" NOT NULL,
    done     boolean NOT NULL DEFAULT false,
    PRIMARY KEY (batch_id, one, other)
);
