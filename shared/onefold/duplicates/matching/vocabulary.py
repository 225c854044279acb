"""General knowledge of names and addresses: what a workspace of ten records cannot teach."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _spellings(table: str) -> dict[str, str]:
    """Map each spelling in "one=other=another" to the first."""
    return {spelling: entry.split("=")[0] for entry in table.split() for spelling in entry.split("=")}


TITLES = word_set("mr mrs ms miss mx dr prof sir rev mme mlle phd md esq mba cpa dds")
#: The titles that tell a husband from a wife.
SALUTATIONS = _spellings("mr=herr=monsieur mrs=ms=miss=frau=madame=mme=mlle")
GENERATIONS = _spellings("jr=jnr=junior=ii=2nd=filho=hijo sr=snr=senior iii=3rd=neto iv=4th")
NAME_PARTICLES = word_set("van von der den de del della di da dos du la le el al bin ibn ben mac mc st of the y")

COMMON_NAMES = word_set("""
    james john robert michael william david richard joseph thomas charles chris christopher daniel matthew mark paul
    peter andrew steven mike tom bob jim mary patricia jennifer linda elizabeth barbara susan jessica sarah karen lisa
    emma emily anna anne jane laura maria ana jose juan carlos luis antonio francisco joao jean pierre marie hans jan
    mohammed muhammad mohamed ahmed ali fatima wei jing min ming jun lei yan raj amit rahul priya alexander sergey olga
    smith johnson williams brown jones miller davis wilson anderson taylor moore jackson martin lee thompson white
    harris clark lewis walker davies evans murphy garcia rodriguez martinez hernandez lopez gonzalez perez sanchez
    fernandez silva santos muller mueller schmidt rossi hansen jensen nielsen andersson johansson ivanov wang li zhang
    liu chen yang huang zhao wu zhou wong chan kim park choi nguyen tran singh kumar patel sharma devi khan sato suzuki
""")

ROLE_MAILBOXES = word_set("""
    info contact hello hi office mail email post admin administration sales support help service customerservice team
    billing accounts accounting finance invoices orders enquiries inquiries reception frontdesk hr jobs careers press
    marketing legal privacy security webmaster postmaster noreply donotreply bookings reservations kontakt contacto
    none noemail unknown test
""")

#: The first label of the domains of public mail hosts, which say nothing about an employer or an organization.
MAIL_HOSTS = word_set("""
    gmail googlemail yahoo ymail hotmail outlook live msn aol icloud me mac proton protonmail gmx web mail yandex qq 163
    126 naver comcast verizon att sbcglobal btinternet orange free t-online fastmail zoho
""")
#: Sites on which many organizations have a page. A page's address is stored as its host alone, which is not theirs.
PAGE_HOSTS = word_set("""
    x.com t.co fb.com fb.me m.me t.me wa.me wa.link whatsapp.com youtu.be threads.net threads.com bsky.app vk.com vk.ru
    ok.ru weibo.com weibo.cn weixin.qq.com line.me lin.ee kakao.com blog.naver.com place.naver.com douyin.com
    xiaohongshu.com snapchat.com reddit.com discord.gg discord.com twitch.tv vimeo.com flickr.com behance.net
    dribbble.com github.com gitlab.com medium.com patreon.com meetup.com nextdoor.com foursquare.com crunchbase.com
    angel.co wellfound.com trustpilot.com bbb.org booking.com opentable.com doordash.com ubereats.com etsy.com
    wikipedia.org linktr.ee about.me calendly.com bit.ly tinyurl.com goo.gl g.page g.co share.google instagr.am lnkd.in
""")
#: The same, for those that have a domain in each country.
PAGE_BRANDS = word_set("""
    facebook linkedin instagram twitter youtube tiktok pinterest xing yelp tripadvisor google glassdoor yellowpages ebay
    eventbrite houzz
""")

#: Those of one word that end a name. `legal_forms` has the rest.
LEGAL_FORMS = word_set("""
    inc incorporated corp corporation co company llc llp lp ltd limited plc pllc pc gmbh mbh ag kg kgaa ug ohg se sa sas
    sarl srl spa sl bv nv ab as asa aps oy oyj pty pte pvt kk ltda liability proprietary com
""")
NAME_FILLERS = word_set("the and of at on in a an for")
#: Spelled out, so that a typo in the long form is still a typo.
NAME_SPELLINGS = _spellings("""
    international=intl national=natl university=univ association=assn=assoc center=ctr=centre brothers=bros st=saint
    services=service=svc=svcs department=dept manufacturing=mfg technology=tech=technologies group=grp mt=mount
    management=mgmt institute=inst hospital=hosp systems=sys laboratories=labs elementary=elem 2=ii 3=iii 4=iv
""")

STREET_SPELLINGS = _spellings("""
    st=street=str=strasse=saint ave=avenue=av rd=road blvd=boulevard dr=drive ln=lane ct=court pl=place sq=square
    hwy=highway pkwy=parkway cres=crescent cir=circle cct=circuit ter=terrace cl=close n=north s=south e=east w=west
    ne=northeast nw=northwest se=southeast sw=southwest apt=apartment=flat=unit=suite=ste fl=floor mt=mount
    1=first 2=second 3=third 4=fourth 5=fifth 6=sixth 7=seventh 8=eighth 9=ninth 10=tenth
""")
#: Words that many streets have, and that people leave out.
STREET_FILLERS = word_set("""
    st ave rd blvd dr ln ct pl sq hwy pkwy cres cir cct ter cl way n s e w ne nw se sw apt fl po p o box rue via calle
    de la the at and of near between
""")
