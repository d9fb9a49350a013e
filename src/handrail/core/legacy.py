"""Guesses the encoding of text that is not valid UTF-8.

Source files often have a single accented word or one comment to go by, which is too little for
charset-normalizer. So each common encoding is priced first: roughly, the bits that it would take to write
the text down in a language that uses that encoding. The library gets what none of them explains.
"""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

_SAMPLE_BYTES = 4096
_ASCII, _FREQUENT, _KANA, _PUNCTUATION, _IDEOGRAPH, _ODD, _RARE_IDEOGRAPH, _STRAY = 5, 4, 7, 8, 11, 16, 21, 30
_MARKS = "\xa0–—‘’“”„«»…•·°€£§©®™±×µ²³½¿¡ºª№"
# The same bytes are often everyday characters in GBK, EUC-JP and EUC-KR alike. These tip the balance.
_COMMONEST = (
    "的一是不了在有人这中大为上个我你好他们到时要出用以会可也能对下发成文件数名字行法无错误设置"
    "這為個們時會對發數無錯誤設檔案日本語定値表示"
    "이다는의에을를하가고지한로기서사은도리자수대정시니습인일어나해있없합입용파오안요세름설"
)


class _Language(NamedTuple):
    encoding: str
    handicap: float
    """Bits added for being less widespread."""
    price: Callable[[str], float]
    latin: bool = False


def _letter_price(frequent: str, other: str, character: str) -> float:
    lower = "i" if character == "İ" else character.lower()
    capital = 1.5 * (lower != character)
    if lower in frequent:
        return _FREQUENT + capital
    if lower in other:
        return _FREQUENT + 2.5 + capital
    return _PUNCTUATION if character in _MARKS else _ODD


def _ideograph_price(standard: str, first: int, last: int, character: str) -> float:
    """National standards put their everyday characters in one block, from `first` to `last`."""
    if "\u3041" <= character <= "\u30ff":
        return _KANA if standard == "shift_jis" else _ODD
    if "\u3000" <= character <= "\u301f" or "\uff01" <= character <= "\uff5e" or character in "‘’“”…—·":
        return _PUNCTUATION + 1
    if "\uff61" <= character <= "\uff9f":
        return _IDEOGRAPH
    if not first <= int.from_bytes(character.encode(standard, "ignore")) <= last:
        return _RARE_IDEOGRAPH
    return _PUNCTUATION if character in _COMMONEST else _IDEOGRAPH + 0.5


def _unicode_price(character: str) -> float:
    """Legacy text forms valid UTF-8 only by accident, and then mostly in two bytes of a rare script."""
    if character <= "\xff":
        return -_FREQUENT
    return _IDEOGRAPH if "\u0180" <= character < "\u0800" and not "\u0391" <= character <= "\u045f" else 1


@cache
def _languages() -> list[_Language]:
    def latin(encoding: str, handicap: float, *alphabets: str) -> Iterator[_Language]:
        for alphabet in alphabets:
            frequent, _, other = alphabet.partition(" ")
            yield _Language(encoding, handicap, partial(_letter_price, frequent, other), latin=True)

    def script(
        encoding: str, handicap: float, frequent: str, first: str, last: str, more: str = ""
    ) -> _Language:
        other = "".join(map(chr, range(ord(first), ord(last) + 1))) + more
        return _Language(encoding, handicap, partial(_letter_price, frequent, other))

    central = ("ąćęłńóśż ź", "áčéěířšůýž ďňťúľôä", "áéőöóü íúű", "ăâîşţ", "čćšž đ")
    cyrillic = ("оеаинтсрвлкмдп", "а", "я", "ёіїєґўјљњћђџ")
    greek = ("αοιετσνηυρπκμς", "ά", "ώ")
    japanese = partial(_ideograph_price, "shift_jis", 0x889F, 0x9872)
    chinese = partial(_ideograph_price, "gb2312", 0xB0A1, 0xD7F9)
    return [
        *latin("cp1252", 0, "éèàç êâîôûùëïœü", "äöüß é", "áéíóñ úü", "ãçéáõ íóúâêôà", "åäö é", "åæø é"),
        *latin("cp1252", 1, "àèéòù ìíóúçï"),
        *latin("cp1252", 5, "áðíóþ éúýæö"),
        *latin("cp1250", 3, *central),
        *latin("iso8859-2", 4, *central),
        *latin("cp1254", 2.5, "çğıöşü âîi"),
        *latin("cp1257", 6, "ąčėįšųūž ę", "āēīšū čģķļņž"),
        *latin("cp850", 8, "éèàç êâîôûùëïü", "äöüß é", "áéíóñ úü"),
        script("cp1251", 2, *cyrillic),
        script("koi8-r", 5, *cyrillic),
        script("cp866", 5, *cyrillic),
        script("iso8859-5", 8, *cyrillic),
        script("cp1253", 5, *greek),
        script("iso8859-7", 6, *greek),
        script("cp1255", 6, "יוהלארתבמשם", "\u05b0", "ת"),
        script("cp1256", 6, "اليمونرتبةع", "ء", "\u0652", "پچژگک،؛؟"),
        script("cp874", 6, "านรอกเงมยว\u0e48\u0e49\u0e31\u0e35", "ก", "๙"),
        _Language("gbk", 1, chinese),
        _Language("gb18030", 6, chinese),
        _Language("cp932", 1, japanese),
        _Language("euc_jp", 4, japanese),
        _Language("cp950", 2, partial(_ideograph_price, "big5", 0xA440, 0xC67E)),
        _Language("cp949", 2, partial(_ideograph_price, "euc_kr", 0xB0A1, 0xC8FE)),
        _Language("utf-8", 0, _unicode_price, latin=True),
    ]


def guess_encoding(raw: bytes) -> str:
    """An encoding that gives these bytes back, stray ones included. `utf-8` if they are merely damaged."""
    declared = _declared(raw)
    if declared and _round_trips(raw, declared, "strict"):
        return declared
    sample = _sample(raw)
    priced = sorted((_price(sample, language), language.encoding) for language in _languages())
    foreign = len(sample) - len(sample.decode("ascii", "ignore"))
    unexplained = priced[0][0] - _ASCII * (len(sample) - foreign) > 9 * foreign
    if (
        unexplained
        and foreign > 40
        and (other := _ask_library(sample))
        and _round_trips(raw, other, "strict")
    ):
        return other
    names = dict.fromkeys(name for _, name in priced)
    return next(name for name in names if _round_trips(raw, name, "surrogateescape"))


def _declared(raw: bytes) -> str | None:
    """What a coding comment, an XML declaration or an HTML meta tag says."""
    declaration = (
        rb"(?:\A(?:.*\n)?[ \t]*#.*?coding[:=]|<\?xml[^>]*encoding=|<meta[^>]*charset=)[ \"']*([\w.-]+)"
    )
    found = re.search(declaration, raw[:1024], re.IGNORECASE)
    try:
        name = codecs.lookup(found[1].decode()).name if found else ""
    except LookupError:
        return None
    # Files that claim these are commonly written in Windows' superset.
    name = {"iso8859-1": "cp1252", "gb2312": "gbk", "shift_jis": "cp932", "euc_kr": "cp949"}.get(name, name)
    return name if name.startswith(("cp", "iso8859", "gb", "big5", "euc", "koi8", "mac", "tis")) else None


def _sample(raw: bytes) -> bytes:
    """The stretches that are not ASCII. They end where no encoding is in the middle of a character."""
    sample = bytearray()
    for found in re.finditer(rb"[\x80-\xff](?:[\x30-\xff]{0,%d})" % _SAMPLE_BYTES, raw):
        sample += raw[max(found.start() - 2, 0) : found.start()].split(b" ")[-1] + found[0] + b" "
        if len(sample) > _SAMPLE_BYTES:
            break
    return bytes(sample)


def _price(sample: bytes, language: _Language) -> float:
    try:
        text = sample.decode(language.encoding, "surrogateescape")
    except UnicodeDecodeError:
        return float("inf")
    stray = _IDEOGRAPH + 2 if language.encoding == "utf-8" else _ODD if language.latin else _STRAY
    total = language.handicap
    for character, times in Counter(text).items():
        if "\udc80" <= character <= "\udcff":
            total += times * stray
        else:
            total += times * (_ASCII if character.isascii() else language.price(character))
    if language.encoding == "utf-8":
        return total
    pairs = _letter_pairs(text)
    if not language.latin and not pairs and len(text) == len(sample):
        total += _ODD  # no word of this script at all
    return total + 7 * sum(_unusual_pair(*pair, language.latin) for pair in pairs)


def _letter_pairs(text: str) -> list[tuple[str, str]]:
    return re.findall(r"(?![A-Za-z]{2})([^\W\d_])(?=([^\W\d_]))", text)


def _unusual_pair(first: str, second: str, latin: bool) -> float:
    """Accented letters stand among ASCII ones, those of other scripts do not, and capitals come first."""
    mixed = first.isascii() != second.isascii()
    return (first.islower() and second.isupper()) + (0.5 * (not mixed) if latin else mixed)


def _ask_library(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    best = from_bytes(sample, preemptive_behaviour=False).best()
    return best.encoding if best and best.coherence > 0.2 and not best.encoding.startswith("utf") else None


def _round_trips(raw: bytes, name: str, errors: str) -> bool:
    """Whether every character keeps its place. cp932 spells a few in two ways, and a splice keeps either."""
    try:
        same_ascii = "a=\n".encode(name) == b"a=\n"
        return same_ascii and len(raw.decode(name, errors).encode(name, errors)) == len(raw)
    except UnicodeError:
        return False
