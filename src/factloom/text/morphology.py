"""Word normalization: folds case, accents, spelling and inflection by language."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.metadata import version

import Stemmer
from anyascii import anyascii
from simplemma.strategies.dictionaries import (
    DEFAULT_DICTIONARY_FACTORY,
    LOW_MEMORY_DICTIONARY_FACTORY,
)

# In these languages a proper name takes case endings, or only a genitive "s".
DECLINING_LANGUAGES = set(
    str.split("be bs cs el et eu fi ga hr hu hy is ka la lt lv pl ro ru sk sl sr ta tr uk")
)
GENITIVE_S_LANGUAGES = {"da", "de", "lb", "nb", "nl", "nn", "no", "sv"}
DICTIONARY_CODES = {"bs": "hbs", "hr": "hbs", "sr": "hbs", "no": "nb"}
STEMMER_CODES = {"bs": "sr", "hr": "sr", "sk": "cs"}
SURNAME_SUFFIXES = ("ов", "ев")  # a stemmer removes these only when no case ending follows
MIN_INFLECTED_LENGTH = 3  # characters
GREEK_LETTER_NAMES = dict(
    zip(
        "αβγδεζηθικλμνξοπρστυφχψω",
        str.split(
            "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron "
            "pi rho sigma tau upsilon phi chi psi omega"
        ),
        strict=True,
    )
)
# Each group captures the part of a British spelling that the American spelling replaces.
BRITISH_SPELLING = re.compile(
    r"(ae)(?=[cdmnost])|(oe)(?=a|[dlst]\w\w)|(?<=\w\w\w)(our)|(?<=sul)(ph)"
    r"|(?<=\w\w\w[iy])(s)(?=e[dr]?$|ation|ing$)|(?<=\w\w[bt])(re)$|(?<=\w\w[fc]en)(ce)$"
)
AMERICAN_SPELLINGS = ("e", "e", "or", "f", "z", "er", "se")  # by group
BRITISH_CUE = re.compile(r"ae|oe|our|ph|[iy]s[eai]|re$|ce$")  # a faster, necessary condition


class Morphology:
    """The dictionary and the stemmer of one language. Either may be unavailable."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.inflects_names = language in DECLINING_LANGUAGES | GENITIVE_S_LANGUAGES

    @cached_property
    def _lemmas(self) -> Mapping[str, str]:
        # Other dictionaries would take several hundred megabytes as a `dict`.
        is_small = self.language == "en"
        factory = DEFAULT_DICTIONARY_FACTORY if is_small else LOW_MEMORY_DICTIONARY_FACTORY
        try:
            return factory.get_dictionary(DICTIONARY_CODES.get(self.language, self.language))
        except ValueError:
            return {}

    def is_in_dictionary(self, word: str) -> bool:
        """Return whether the dictionary lists `word` in this letter case."""
        return self._lemmas.get(word) is not None

    def compute_key(self, word: str) -> str:
        """Return the string that the lower-case `word` shares with its other forms."""
        if self.language == "en":
            return self._compute_english_key(fold_accents(word))
        if len(word) < MIN_INFLECTED_LENGTH:
            return fold_accents(word)
        lemma = self._lemmas.get(word) or self._lemmas.get(word.capitalize()) or word
        lemma = fold_accents(lemma.lower())
        if self.language not in DECLINING_LANGUAGES:
            return lemma.removesuffix("s") if len(lemma) > MIN_INFLECTED_LENGTH else lemma
        if lemma.endswith(SURNAME_SUFFIXES):
            return lemma
        try:  # a stemmer is not thread-safe, and is cheap to create
            return Stemmer.Stemmer(STEMMER_CODES.get(self.language, self.language), 0).stemWord(
                lemma
            )
        except KeyError:
            return lemma

    def _compute_english_key(self, word: str) -> str:
        """Fold plurals but not verb forms, so that "led" does not match "lead"."""
        if len(word) <= MIN_INFLECTED_LENGTH:
            return word
        if word.endswith(("s", "a", "i", "ae", "men", "ice", "eet", "eeth")):
            if lemma := self._lemmas.get(word):
                word = lemma.lower()
            elif word[-1] == "s" and word[-2] not in "isu":
                word = word[:-3] + "y" if word.endswith("ies") else word[:-1]
        if BRITISH_CUE.search(word):
            word = BRITISH_SPELLING.sub(lambda x: AMERICAN_SPELLINGS[(x.lastindex or 1) - 1], word)
        return word


@cache
def load_morphology(language: str) -> Morphology:
    return Morphology(language)


@cache
def get_library_versions() -> str:
    """Return the versions of the libraries on which a key depends."""
    return " ".join(map(version, ("anyascii", "pystemmer", "simplemma")))


def fold_accents(word: str) -> str:
    return word if word.isascii() else "".join(map(_fold_character, word))


@cache
def _fold_character(character: str) -> str:
    name = unicodedata.name(character, "")
    if name.startswith("LATIN"):
        return anyascii(character).lower() or character
    if name.startswith("GREEK") or character == "ё":
        return unicodedata.normalize("NFD", character)[0]
    return "" if "\u0300" <= character <= "\u036f" else character
