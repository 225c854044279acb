-- Consent by field, and keys for an integration's developer.

-- Each `accepted_fields` that an installation has had. One with no row accepts every field. Old rows stay, because a
-- delivery holds only the fields that have been accepted ever since it was made.
CREATE TABLE onefold.field_grants (
    installation_id text COLLATE "C" NOT NULL REFERENCES onefold.installations,
    since_seq       bigint NOT NULL,  -- the watermark at which it began, or 0 if the installation began with it
    accepted_fields json NOT NULL,    -- as it was given
    paths           jsonb NOT NULL,   -- the same by event type, with each object of an own type spelt out as it was then
    PRIMARY KEY (installation_id, since_seq)
);

ALTER TABLE onefold.deliveries ADD grant_seq bigint;  -- the `since_seq` of the grant that it was made under, if any

ALTER TABLE onefold.api_keys DROP CONSTRAINT api_keys_role_check,
    ADD CHECK (role IN ('admin', 'operator', 'editor', 'reader', 'pull', 'integration'));

CREATE TABLE onefold.integration_keys (
    key_id          text COLLATE "C" PRIMARY KEY REFERENCES onefold.api_keys,
    installation_id text COLLATE "C" NOT NULL REFERENCES onefold.installations
);
CREATE INDEX ON onefold.integration_keys (installation_id);
