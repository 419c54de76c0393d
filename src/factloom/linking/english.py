"""Token hashes of the English words and punctuation that indicate the type of an adjacent name."""

from factloom.data import affixes
from factloom.text.tokens import Tokens
from factloom.utils.arrays import Array


def _hash_words(words: str) -> Array:
    return Tokens.from_texts([words]).exact_hashes


OPENING_BRACKET, CLOSING_BRACKET, DOT, HYPHEN, OF, THE = _hash_words("( ) . - of the")
COMMA, APOSTROPHE, AND, OR = _hash_words(", ' and or")
CLAUSE_ENDS = _hash_words(". : ! ?")
TITLE_PUNCTUATION = _hash_words("- – : & / !")  # these occur inside the title of a work
QUOTES = _hash_words('" „ « »')
ARTICLES = _hash_words("the a an")
INDEFINITE_ARTICLES = _hash_words("a an")
SUBJECT_PRONOUNS = _hash_words("He She It")
NEGATIONS = _hash_words("not never")
COLON, ONLY, CONTRACTED_NOT = _hash_words(": only t")  # the last as in "wasn't"
COPULAS = _hash_words("is was")
LOCATIVES = _hash_words("in at near")  # these precede a location, and rarely a person
PARTICLES = _hash_words("& de del della di da do du van von")  # these join the words of one name
# With one of these prefixes, a name denotes a different location.
LOCATION_PREFIXES = _hash_words(" ".join(affixes.LOCATION_PREFIXES))
TITLES = _hash_words(" ".join(affixes.TITLES))
LEGAL_FORMS = _hash_words(" ".join(affixes.LEGAL_FORMS))
# A demonym before one of these is a noun, or denotes a language.
UNMODIFIABLE_WORDS = _hash_words(
    "and or but as of in on at to by for from with is are was were has have had which who that "
    "language languages word words term name title translation version dialect speaker speakers"
)
CALENDAR_WORDS = _hash_words(
    " ".join([*affixes.MONTHS, *affixes.WEEKDAYS])
    + " Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec AD BC BCE CE"
)
