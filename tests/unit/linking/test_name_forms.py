"""End-to-end linking of names as texts write them. All cases are model-written."""

import re

import pytest

from factloom.config.schema import AlignmentConfig
from tests.support.factories import make_graph
from tests.support.linking import list_mentions

# Each case is (the graph's name, a text with the expected mention in braces).
ENGLISH_CASES = [
    ("Okonkwo", "The bill was opposed by Senator {Okonkwo} in committee."),
    ("Lindqvist", "Chancellor {Lindqvist} declined to comment."),
    ("Marchetti", "The scan was read by Dr. {Marchetti} at noon."),
    ("Airbus", "On Friday {Airbus} delayed two deliveries."),
    ("Renault", "In March {Renault} closed a plant."),
    ("Nairobi", "The envoy lands in {Nairobi} Sunday."),
    ("Halvard", "The yard now belongs to {Halvard GmbH} and its partners."),
    ("Tessaline", "Shares of {Tessaline, Inc.} fell sharply."),
    ("Pellam Foods Ltd.", "The recall hit {Pellam Foods} hardest."),
    ("Pellam", "It was sold to {Pellam Corporation}."),
    ("Vinterra S.p.A.", "A supplier sued {Vinterra} last year."),
    ("Ericsson", "{Ericsson} Wins Network Contract In Chile"),
    ("Ghana", "Cocoa Prices Rise as {Ghana} Cuts Exports"),
    ("MDM2", "The drug blocks the {MDM2}-TP53 interaction."),
    ("Tartu", "Kadri Lepik\t{Tartu}\tProfessor\t2004"),
    ("arrhythmia", "Digoxin can cause {arrhythmias} in the elderly."),
    ("neuropathy", "Both {neuropathies} resolved."),
    ("metastasis", "No {metastases} were found."),
    ("Mercury (planet)", "The probe reached {Mercury} after six years."),
    ("Harrowgate Lane (novel)", "{Harrowgate Lane} sold well."),
    ("Adeyemi, Folake", "The prize went to {Folake Adeyemi} in May."),
    ("Lindgren, Per A.", "The survey was led by {Per Lindgren} alone."),
    ("anemia, hemolytic", "Dapsone induced {hemolytic anemia} twice."),
    ("leukemia, myeloid, acute", "He had {acute myeloid leukemia} as a child."),
    ("Dana Whitlock", "The judge, {Dana R. Whitlock}, agreed."),
    ("Emmett K. Sorrel", "A letter from {Emmett Sorrel} survives."),
    ("Samsung", "{SAMSUNG} RECALLS PHONES IN BRAZIL"),
    ("China", "EXPORTS TO {CHINA} FALL AGAIN"),
    ("MARTA OLESKA", "The lease names {Marta Oleska} as the tenant."),
    ("TRONDHEIM", "She moved to {Trondheim} in 1990."),
    ("Hewlett-Packard", "He left {Hewlett Packard} in June."),
    ("Baden Baden", "They met in {Baden-Baden} twice."),
    ("Guillain-Barré syndrome", "One case of {Guillain–Barre syndrome} occurred."),
    ("COX2", "Celecoxib inhibits {COX-2} selectively."),
    ("CD-20", "Rituximab binds {CD20} on lymphocytes."),
    ("USA", "He returned to the {U.S.A.} in winter."),
    ("U.N.", "The {UN} sent observers."),
    ("Procter and Gamble", "She joined {Procter & Gamble} as a chemist."),
    ("Johnson & Johnson", "A vaccine by {Johnson and Johnson} followed."),
    ("Crohn disease", "Infliximab treats {Crohn’s disease} well."),
    ("Alzheimer's disease", "Risk of {Alzheimer disease} rises with age."),
    ("tacrolimus", "Blood levels of {tacro-\nlimus} were measured in all of the patients."),
    ("cisplatin", "We studied several cases of {cisplatin}-\ninduced damage to the inner ear."),
    ("fluconazole", "Oral {ﬂuconazole} was given."),
    ("Copenhagen", "The train to {Copen\xadhagen} was late."),
    ("Ines Carvalho", "The report by {Ines \u200bCarvalho} was cited."),
    ("Marseille", "The port of {Mar\u2060seille} grew."),
    ("metformin", "Trials of {metformin}3 were stopped."),
    ("lithium", "Trials of {lithium}²⁴ were stopped."),
    ("Barnes & Noble", "It is sold at {Barnes &amp; Noble} only."),
    ("Nestlé", "A plant of {Nestl&eacute;} closed."),
    ("Zürich", "The bank in {ZÃ¼rich} closed."),
    ("Łódź", "A mill in {Lodz} burned."),
    ("Malmo", "The bridge to {Malmö} opened."),
    ("interferon gamma", "Cells secrete {interferon-γ} in response."),
    ("β-carotene", "Diets rich in {beta carotene} help."),
    ("edema", "Ankle {oedema} is common."),
    ("tumour", "The {tumors} shrank."),
    ("Staphylococcus aureus", "Cultures grew {S. aureus} twice."),
    ("McDonald's", "He ate at {McDonald's} daily."),
]
INFLECTED_CASES = [
    ("ru", "Казань", "Завод открыли в {Казани} весной."),
    ("ru", "Игорь Светлов", "Премию вручили {Игорю Светлову} вчера."),
    ("uk", "Львів", "Вона живе у {Львові} давно."),
    ("pl", "Warszawa", "Urodził się w {Warszawie} zimą."),
    ("cs", "Praha", "Studoval v {Praze} práva."),
    ("fi", "Turku", "Hän opiskeli {Turussa} pitkään."),
    ("de", "Goethe", "Das ist {Goethes} letztes Werk."),
    ("sv", "Volvo", "Hon är {Volvos} nya chef."),
]
# Each case is (the graph's name, a text that does not mention it).
NEGATIVE_CASES = [
    ("Carolina", "They drove to North Carolina overnight."),
    ("Mexico", "Floods Close Roads In New Mexico"),
    ("Denver", "He was traded to the Denver Nuggets."),
    ("Washington", "The role went to Kerensa Washington instead."),
    ("Jordan", "The role went to Elwood B. Jordan instead."),
    ("OR", "Give aspirin or heparin."),
    ("Gate", "They locked the gates at dusk."),
    ("William", "The match was won by Williams easily."),
    ("CD4", "Counts of CD40 and CD44 were normal."),
    ("Smad", "Levels of Smad3 rose."),
    ("Dana R. Whitlock", "The judge, Dana M. Whitlock, agreed."),
    ("US", "The banner read PLEASE JOIN US FOR LUNCH."),
    ("AIDS", "HEARING AIDS SOLD HERE"),
    ("Niger", "She flew to Nigeria."),
    ("Colombia", "She studied at Columbia."),
    ("Us (film)", "They told us nothing."),
    ("Yesterday (song)", "Yesterday the river froze."),
    ("Target Corp.", "They missed the target again."),
    ("Paris Hilton", "They flew to Paris. Hilton stayed."),
    ("Paris Hilton", "- Paris\n- Hilton"),
    ("Paris Hilton", "Hotel\tParis\tHilton"),
    ("McDonald's", "The farm of old McDonald was sold."),
    ("lead", "This led to a delay."),
    ("Nationals Park", "The lake lies in a National Park."),
    ("Albanian language", "A language can die."),
]


def find_surface_forms(name, text, language="en"):
    entities = [{"id": "entity", "name": name}, {"id": "other", "name": "TP53"}]
    graph = make_graph([("entity", "near", "other")], entities)
    mentions = list_mentions(text, graph=graph, config=AlignmentConfig(language=language))
    return [surface_form for surface_form, entity in mentions if entity == "entity"]


@pytest.mark.parametrize(
    ("language", "name", "text"), [("en", *case) for case in ENGLISH_CASES] + INFLECTED_CASES
)
def test_linking_variant_spelling_is_found_with_original_offsets(language, name, text):
    expected = re.findall(r"\{([^}]*)\}", text)
    assert find_surface_forms(name, re.sub("[{}]", "", text), language) == expected


@pytest.mark.parametrize(("name", "text"), NEGATIVE_CASES)
def test_linking_similar_spelling_of_another_word_is_not_found(name, text):
    assert find_surface_forms(name, text) == []


@pytest.mark.parametrize(
    ("language", "name", "text"),
    [("de", "Bayern", "Die Firma Bayer wuchs."), ("it", "Mario", "Ieri ho visto Maria.")],
)
def test_linking_other_name_with_same_stem_is_not_found(language, name, text):
    assert find_surface_forms(name, text, language) == []
