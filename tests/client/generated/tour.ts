// Is checked by tsc and run by Node, beside the generated types and the manual's example. Prints what it saw, as JSON.
import createClient from "openapi-fetch";
import { is, setJobTitle } from "./example.ts";
import type { components, paths, webhooks } from "./onefold.d.ts";

type Schemas = components["schemas"];
declare const process: { env: Record<string, string> };

const { ONEFOLD_URL: baseUrl, ONEFOLD_KEY: key, PULL_KEY: pullKey, CONNECTION_ID: connectionId } = process.env;
const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });
const puller = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${pullKey}` } });
const at = (id: string) => ({ params: { path: { id } } });
const pause = () => new Promise((resume) => setTimeout(resume, 50));

async function ok<T>(request: Promise<{ data?: T; error?: Schemas["ProblemDocument"] }>): Promise<T> {
  const { data, error } = await request;
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

const filter: Schemas["Filter"] = { all: [{ not: { field: "job_title", op: "eq", value: "Tester" } }] };
await ok(client.POST("/v1/subscriptions", { body: { connection_id: connectionId, event_type: "contact.merged", filter } }));

const ada = await ok(client.POST("/v1/contacts", { body: { first_name: "Ada", email_opt_out: true } }));
const copy = await ok(client.POST("/v1/contacts", { body: { last_name: "Lovelace" } }));
await setJobTitle(baseUrl, key, ada.id, "Analyst");

const plan = await ok(client.POST("/v1/merge-plans", { body: { survivor_id: ada.id, absorbed_ids: [copy.id] } }));
if (!("emails" in plan.result)) throw new Error("The result is no contact.");
const planned: string | null = plan.result.last_name;
const approval = { fingerprint: plan.fingerprint };
let merge = await ok(client.POST("/v1/merge-plans/{id}/execute", { ...at(plan.id), body: approval }));
while (!merge.finished_at) merge = await pause().then(() => ok(client.GET("/v1/merges/{id}", at(merge.id))));
if (merge.status !== "succeeded") throw new Error(merge.failure?.reason);

let page;
do page = await pause().then(() => ok(puller.GET("/v1/connections/{id}/pull", at(connectionId))));
while (!page.data.length);
const [delivery] = page.data;
if (!is(delivery, "contact.merged")) throw new Error(`A ${delivery.type} was pulled.`);
const pulled: string | null | undefined = delivery.data.job_title;
const cursor = { ...at(connectionId), body: { cursor: page.cursor } };

console.log(
  JSON.stringify({
    planned,
    pulled,
    opt_out: (await ok(client.GET("/v1/contacts/{id}", at(copy.id)))).email_opt_out,
    acknowledged: (await ok(puller.PUT("/v1/connections/{id}/cursor", cursor))).acknowledged,
    refusal: (await client.GET("/v1/contacts/{id}", at("contact_0"))).error?.code,
  }),
);

// The rest is only for tsc, which also fails if an expected error is missing.
export const rules: Schemas["RulesInput"] = { contact: { job_title: "newest" }, survivor: { contact: ["oldest"] } };
export const resultId = (shown: typeof plan): string => shown.result.id;
type Deleted = webhooks["contact.deleted"]["post"]["requestBody"]["content"]["application/json"];
export const survivor = (event: Deleted): string | undefined => event.data.merged_into;
// @ts-expect-error: a merge's event has no such field.
delivery.data.job_titel;
// @ts-expect-error: there is no such operator.
export const wrongFilter: Schemas["Filter"] = { not: { field: "job_title", op: "like", value: "a" } };
// @ts-expect-error: a contact's emails are a list.
export const wrongResult: string = plan.result.emails;
