"""Runs in the generator's own environment, beside the client that it made. Prints what it saw, as JSON."""

import json
import os
import time

from onefold_client import AuthenticatedClient, models
from onefold_client.api.connections import move_cursor, pull_deliveries
from onefold_client.api.merges import create_merge_plan, execute_merge_plan, get_merge
from onefold_client.api.records import create_contact, edit_contact, get_contact
from onefold_client.api.subscriptions import create_subscription

url, connection_id = os.environ["ONEFOLD_URL"], os.environ["CONNECTION_ID"]
client = AuthenticatedClient(url, os.environ["ONEFOLD_KEY"])
puller = AuthenticatedClient(url, os.environ["PULL_KEY"])

filter = models.AllFilter([models.NotFilter(models.FieldFilter("job_title", models.FieldFilterOp.EQ, "Tester"))])
body = models.NewSubscription(connection_id=connection_id, event_type="contact.merged", filter_=filter)
assert create_subscription.sync(client=client, body=body).filter_ == filter

ada = create_contact.sync(client=client, body=models.ContactFields(first_name="Ada", email_opt_out=True))
copy = create_contact.sync(client=client, body=models.ContactFields(last_name="Lovelace"))
edit_contact.sync(ada.id, client=client, body=models.ContactEdit(job_title="Analyst"))

plan = create_merge_plan.sync(client=client, body=models.PlanRequest(survivor_id=ada.id, absorbed_ids=[copy.id]))
merge = execute_merge_plan.sync(plan.id, client=client, body=models.Approval(plan.fingerprint))
while not merge.finished_at:
    time.sleep(0.05)
    merge = get_merge.sync(merge.id, client=client)
assert merge.status == models.MergeStatus.SUCCEEDED

while not (page := pull_deliveries.sync(connection_id, client=puller)).data:
    time.sleep(0.05)
[delivery] = page.data
assert isinstance(delivery, models.DeliveredContactMerged)
assert delivery.data.absorbed_ids == [copy.id]

seen = {
    "planned": plan.result.last_name,
    "pulled": delivery.data.job_title,
    "opt_out": get_contact.sync(copy.id, client=client).email_opt_out,
    "acknowledged": move_cursor.sync(connection_id, client=puller, body=models.Cursor(page.cursor)).acknowledged,
    "refusal": get_contact.sync("contact_0", client=client).code,
}
print(json.dumps(seen))
