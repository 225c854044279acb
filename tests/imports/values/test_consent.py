import pytest

from tests.imports.support import parse_cells, records


@pytest.mark.parametrize(
    ("column", "out", "not_out"),
    [
        (
            "Email Opt Out",
            ["TRUE", "Yes.", "1", "x", "2026-04-02", "unsubscribed", "maybe"],
            ["FALSE", "no", "0", "0E+00", "NaN", "", "n/a", "0/0/00"],
        ),
        ("Accepts Marketing", ["no", "false", "Unsubscribed"], ["yes", "", "2026-04-02"]),
        ("Status", ["Unsubscribed", "cleaned", "opted-out"], ["subscribed", "New", "Do not call", "no", "1"]),
        ("Subscription status", ["Reported as spam", "NOT_SUBSCRIBED", "Désabonné"], ["Subscribed"]),
        ("Send Marketing Materials", ["Do Not Send"], ["Send"]),
        ("Newsletter_Opt_Out__c", ["true"], ["false"]),
        ("Opted out of email: Campaign news", ["true"], [""]),
        ("Do not email or call", ["yes"], ["no"]),
        ("donotbulkemail", ["True"], ["False"]),
        ("Unsubscribed Time", ["2026-04-02 10:00:00"], [""]),
        ("CLEAN_TIME", ["2026-04-02 10:00:00"], [""]),
        ("Do not disturb", ["true"], ["false"]),
        ("Newsletter opt-in", ["no"], ["yes", ""]),
        ("Newsletter", ["no"], ["yes", "Weekly"]),
        ("Mailing list status", ["Unsubscribed"], ["Active"]),
        ("Marketing contact status", [], ["Non-marketing contact"]),
        *((name, ["true"], ["false"]) for name in ("email_disabled", "Suppressed", "No marketing", "Werbesperre")),
        *((name, ["Yes"], ["No"]) for name in ("Exclude from mailings", "Emails blocked", "DNC", "Never email")),
        *((name, ["No", "Declined"], ["Yes"]) for name in ("May we email you?", "emailEnabled", "Receive newsletter")),
        *((name, [], ["0", "true"]) for name in ("Emails received", "active_subscription", "No. emails sent")),
        ("Email Suppressions", ['[{"reason": "UNSUBSCRIBE"}]'], ["[]"]),
        *(
            (name, ["Yes"], ["No"])
            for name in (
                *("I do not want to receive emails", "Disallow email", "Newsletter nicht erlaubt", "No email consent"),
                *("Not opted in to email", "Marketing permission denied", "Do not send newsletter", "Baja"),
            )
        ),
        *((name, ["No"], ["Yes"]) for name in ("Newsletter abonniert", "Abonné newsletter", "Acepta marketing")),
        *(
            (name, [], ["Yes", "No"])
            for name in ("Email consent required", "unsubscribe_hash", "Unsubmitted forms", "Photo opt-out")
        ),
        ("Opt-in/Opt-out", ["Out", "Opt-out", "No"], ["In", "Opt-in", "Yes"]),
        ("Unsubscribed", ["PRAWDA"], ["FAŁSZ", "EPÄTOSI", "YANLIŞ", "Not unsubscribed", "Never"]),
        ("Statut", ["Désabonné", "Afgemeld", "Dado de baja"], ["Actif"]),
        ("Status", [], ["Withdrawn", "Complaint open"]),
        ("Email status", ["Withdrawn"], []),
        ("Unsubscribe URL", [], ["https://example.com/leave"]),
        ("HasOptedOutOfFax", [], ["true"]),
        ("SMS Marketing Consent", [], ["no"]),
    ],
)
def test_an_opt_out_is_known_however_it_is_said(column, out, not_out):
    assert [text for text in out + not_out if parse_cells({column: text})[0].get("email_opt_out")] == out


def test_what_the_flag_cannot_say_of_consent_is_kept():
    kept = {"Newsletter opt-in": "yes", "Opted out of email: Offers": "true"}
    assert parse_cells(kept | {"Email Opt Out": "false"})[0] == {"email_opt_out": True, "custom": kept}


def test_an_opt_out_may_be_inside_an_object():
    [record] = records('{"email": "a@example.com", "email_marketing_consent": {"state": "unsubscribed"}}')
    assert record["email_opt_out"] is True
