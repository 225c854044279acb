"""Taking the legal form off an organization's name, whether it stands after the name or before it."""

import re
import unicodedata
from functools import lru_cache

from onefold.duplicates.matching.text import MAX_LETTERS, words
from onefold.duplicates.matching.vocabulary import LEGAL_FORMS, NAME_FILLERS


def _forms(text: str) -> frozenset[str]:
    """In ASCII and without dots or spaces, so that "Sp. z o.o." and "sp zoo" are one."""
    return frozenset("".join(words(form)) for form in unicodedata.normalize("NFKC", text).split())


#: These stand on either side.
_EITHER = """
    ООО ОАО ЗАО ПАО АО НАО ИП ЧП ТОО ТОВ ПП ПАТ ПрАТ ФОП ООД ЕООД ЕАД ДОО ДООЕЛ LLC JSC OJSC CJSC PJSC UAB SIA OÜ Oy AB
    ТзОВ ЖШС ՍՊԸ შპს
"""
_BEFORE = _forms(f"""{_EITHER} PT CV شركة مؤسسة شرکت บริษัท บจก หจก
    Общество-с-ограниченной-ответственностью Акционерное-общество Публичное-акционерное-общество
    Открытое-акционерное-общество Закрытое-акционерное-общество Товариство-з-обмеженою-відповідальністю
    Công-ty Công-ty-TNHH Công-ty-TNHH-MTV Công-ty-Cổ-phần Công-ty-CP CTCP Cty Cty-TNHH
""")
_AFTER = LEGAL_FORMS | _forms(f"""{_EITHER} private-limited ehf
    sp.z.o.o. sp.j. sp.k. spółka-z-o.o. spółka-z-ograniczoną-odpowiedzialnością spółka-akcyjna s.r.o. spol.s.r.o. kft
    zrt nyrt bt d.o.o. d.d. АД sh.p.k. ΑΕ ΕΠΕ ΙΚΕ ΟΕ şti ltd.şti. anonim-şirketi limited-şirketi san.ve-tic.
    sanayi-ve-ticaret de-C.V. S.A.B. S.A.P.I. de-R.L. S.de-R.L. S.A.C. EIRL EIRELI Lda sdn bhd berhad tbk persero
    kabushiki-kaisha G.K. FZE FZCO FZ-LLC DMCC W.L.L. ذ.م.م ش.م.م ش.م.ع בע"מ בע״מ จำกัด มหาชน TNHH
""")
#: A form has at most this many words.
_MOST_WORDS = 6

#: Chinese, Japanese and Korean join the form to the name with no space.
JOINED_FORMS = ("株式会社", "有限会社", "合同会社", "合資会社", "合名会社", "주식회사", "유한회사")
_JOINED = re.compile(
    "|".join(JOINED_FORMS)
    + r"|株式會社|(?:一般|公益)?[社財]団法人|\([株有同주유]\)|(?:股份)?有限(?:责任|責任)?公司|股份公司|公司$"
)
_DOTTED_LETTER = re.compile(r"(?<=\b\w)[./](?=\w\b)")
_WORD = re.compile(r"[^\s,.()«»“”]+")


@lru_cache(maxsize=1 << 12)
def without_legal_form(name: str | None) -> str:
    """A name that is nothing but a legal form is kept."""
    text = unicodedata.normalize("NFKC", (name or "")[:MAX_LETTERS])  # This spells out ㈱.
    if not text.isascii():
        text = _JOINED.sub(" ", text).strip() or text
    parts = [part for part in _WORD.findall(_DOTTED_LETTER.sub("", text)) if words(part)]
    plain = ["".join(words(part)) for part in parts]
    start, end = 0, len(parts)
    while length := _form_length(plain[:end], _AFTER, at_end=True):
        end -= length
        if end > 1 and plain[end - 1] == "and":
            end -= 1
    # "PT Solutions" and "AB Electric" may be whole names, but then they match without their start as well.
    start += _form_length(plain[:end], _BEFORE, at_end=False)
    return " ".join(parts[start:end])


def _form_length(plain: list[str], forms: frozenset[str], *, at_end: bool) -> int:
    """How many words at one end make the longest form that leaves a name."""
    for length in range(min(_MOST_WORDS, len(plain) - 1), 0, -1):
        form, rest = (plain[-length:], plain[:-length]) if at_end else (plain[:length], plain[length:])
        if "".join(form) in forms and not NAME_FILLERS.issuperset(rest):
            return length
    return 0
