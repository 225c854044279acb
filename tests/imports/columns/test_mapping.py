import pytest

from onefold.imports.columns.mapping import choose_kind, map_columns
from onefold.imports.options import Options, Unreadable
from tests.imports.support import read, records

LAYOUTS = {
    "Salesforce API": "Id=id|AccountId=organization_id|Account.Name=organization|"
    "FirstName=first_name|MobilePhone=phones|"
    "MailingStreet=street|MailingPostalCode=postal_code|HasOptedOutOfEmail=email_opt_out|Birthdate=birth_date|"
    "OwnerId=custom|AssistantPhone=custom|ReportsToId=custom|EmailBouncedReason=custom|DoNotCall=custom",
    "Salesforce report": "Contact ID=id|Mailing State/Province (text only)=region|Mailing Zip/Postal Code=postal_code|"
    "Contact Owner=custom|Asst. Phone=custom|Mobile=phones|Title=job_title",
    "HubSpot": "Record ID - Contact=id|Mobile Phone Number=phones|State/Region=region|Country/Region=country|"
    "Email Domain=custom|Company Name=organization|Contact owner=custom|Date of birth=birth_date",
    "Outlook": "Title=custom|Job Title=job_title|Business Street 2=street|"
    "Home Country/Region=country|Business Fax=custom|"
    "Company Main Phone=custom|E-mail 3 Address=emails|E-mail Display Name=custom|Categories=tags|"
    "Account=custom|Company=organization",
    "Google": "Address 1 - Street=street|Address 1 - Formatted=custom|Phone 2 - Value=phones|Phone 2 - Label=custom",
    "Pipedrive": "Person - Name=full_name|Person - Phone - Mobile=phones|Person - Labels=tags|Person - Owner=custom|"
    "Person - Marketing status=email_status|Organization - Name=organization|Organization - ID=organization_id",
    "Dynamics": "Full Name=full_name|Address 1: Street 1=street|Address 1: ZIP/Postal Code=postal_code|"
    "Do not allow Bulk Emails=email_opt_out|Business Phone=phones",
    "Dynamics API": "contactid=id|address1_line1=street|address1_city=city|parentcustomeridname=organization",
    "Dynamics view": "(Do Not Modify) Contact=id|(Do Not Modify) Row Checksum=custom",
    "Copper": "Copper ID=id|Phone Number 2=phones|Phone Number 2 Type=custom",
    "French Outlook": "Rue (bureau)=street|Pays/Région (domicile)=country|Téléphone (bureau)=phones|"
    "Profession=job_title|Anniversaire=birth_date",
    "German Outlook": "Land/Region geschäftlich=country|Telefon (privat)=phones|E-Mail 2: Adresse=emails",
    "Zoho": "Record Id=id|Secondary Email=emails|Mailing Zip=postal_code|Email Opt Out=email_opt_out",
    "Shopify": "Customer ID=id|Accepts Email Marketing=email_opt_in|Default Address Province Code=region",
    "German": "Vorname=first_name|Name=last_name|Straße=street|PLZ=postal_code|"
    "Firma=organization|E-Mail-Adresse=emails",
    "French": "Prénom=first_name|Nom=last_name|Société=organization|Téléphone=phones",
    "Polish": "Imię=first_name|Nazwisko=last_name|Data urodzenia=birth_date|Ulica=street|Kod pocztowy=postal_code",
    "Czech": "Jméno=first_name|Příjmení=last_name|Město=city|PSČ=postal_code|Země=country",
    "Constant Contact": "Street address line 1 - Home=street|City - Home=city|Phone - mobile=phones",
    "Odoo": "Display Name=full_name|Blacklist=email_opt_out",
    "two ids": "External ID=custom|Customer ID=custom|ID=id|Nom=full_name",
}


@pytest.mark.parametrize("system", LAYOUTS)
@pytest.mark.parametrize("spelling", [str, str.upper, lambda name: name.lower().replace(" ", "_")])
def test_columns_are_known_by_name_however_it_is_spelled(system, spelling):
    names, fields = zip(*(pair.split("=") for pair in LAYOUTS[system].split("|")), strict=True)
    columns = map_columns([spelling(name) for name in names], "contact", Options())
    assert dict(zip(names, (column.field for column in columns), strict=True)) == dict(zip(names, fields, strict=True))


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("Name,City", "contact"),
        ("Name,Company,Website", "contact"),
        ("Company,Email", "contact"),
        ("Name,Website", "organization"),
        ("Name,Website,Primary Contact Email", "organization"),
        ("Account ID,Account Name,Phone", "organization"),
    ],
)
def test_a_file_is_of_contacts_unless_it_can_only_be_of_organizations(header, kind):
    assert choose_kind(header.split(","), Options()) == kind


def test_any_mapping_can_be_overridden():
    mapping = {"kunde": "full_name", "Email": "custom", "Secret": "ignore", "Wo": "address.city"}
    assert records("Kunde,Email,Secret,Wo\nAnn Lee,yes,1,Oslo\n", mapping=mapping) == [
        {"first_name": "Ann", "last_name": "Lee", "address": {"city": "Oslo"}, "custom": {"Email": "yes"}}
    ]


@pytest.mark.parametrize(
    ("mapping", "cause"), [({"Nmae": "last_name"}, "no column 'Nmae'"), ({"Name": "nom"}, "The fields are")]
)
def test_a_wrong_mapping_is_refused(mapping, cause):
    with pytest.raises(Unreadable, match=cause):
        read("Name\nAnn\n", mapping=mapping)


def test_blank_and_repeated_headers_lose_nothing():
    assert records("Name,Note,Note,,Email,Email\nAnn,a,b,c,a@example.com,b@example.com\n") == [
        {
            "first_name": "Ann",
            "emails": ["a@example.com", "b@example.com"],
            "custom": {"Note": "a", "Note (2)": "b", "Column 4": "c"},
        }
    ]
