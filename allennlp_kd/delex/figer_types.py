"""FIGER's 113 types (Ling and Weld 2012), and the words that stand for each."""

# Paths keep the original spelling, in which one parent is both living_thing and livingthing.
_WORDS = """
/art: painting sculpture artwork portrait
/art/film: film movie documentary comedy thriller
/astral_body: planet moon asteroid galaxy comet constellation
/award: award prize medal trophy awards
/biology: protein gene enzyme cell hormone molecule
/body_part: muscle bone nerve artery tissue organ limb
/broadcast/tv_channel: channel
/broadcast_network: network broadcaster radio
/broadcast_program: show series sitcom episode programme
/building: building tower palace castle museum church hall station mall
/building/airport: airport airfield
/building/dam: dam reservoir
/building/hospital: hospital clinic
/building/hotel: hotel resort casino inn
/building/library: library archive
/building/power_station: reactor powerplant powerhouse
/building/restaurant: restaurant cafe diner bakery
/building/sports_facility: stadium arena field coliseum
/building/theater: theater theatre cinema playhouse opera
/chemistry: chemical compound metal gas mineral element acid
/computer/algorithm: algorithm
/computer/programming_language: compiler syntax
/disease: disease disorder infection cancer syndrome virus illness
/education/department: department faculty discipline
/education/educational_degree: degree diploma doctorate
/event: event festival ceremony holiday conference celebration
/event/attack: attack raid invasion assault massacre
/event/election: election referendum elections
/event/military_conflict: war battle conflict siege
/event/natural_disaster: earthquake hurricane storm flood disaster tsunami
/event/protest: protest riot strike demonstration uprising
/event/sports_event: tournament championship race olympics cup bowl
/event/terrorist_attack: bombing bombings attacks
/finance/currency: currency coin dollar
/finance/stock_exchange: exchange market
/food: food dish fruit drink dessert vegetable beverage
/game: game
/geography/glacier: glacier
/geography/island: island islands archipelago
/geography/mountain: mountain peak volcano mount mountains
/god: god goddess deity
/government/government: government parliament congress legislature senate administration
/government/political_party: party democrat republican
/government_agency: agency ministry bureau police commission department
/internet/website: website site blog
/language: language dialect
/law: law act statute treaty amendment legislation
/living_thing: plant tree species flower organism
/livingthing/animal: animal bird dog fish mammal horse insect
/location: region area place continent valley
/location/body_of_water: river lake sea ocean bay creek
/location/bridge: bridge
/location/cemetery: cemetery graveyard
/location/city: city town village suburb
/location/country: country nation republic
/location/county: county borough
/location/province: state province
/medicine/drug: drug medication vaccine
/medicine/medical_treatment: treatment therapy surgery
/medicine/symptom: symptoms pain fever
/metropolitan_transit/transit_line: line tram
/military: army navy military regiment force corps
/music: song album single soundtrack
/news_agency: news
/newspaper: newspaper magazine journal tabloid
/organization: organization association foundation society charity union group band
/organization/airline: airline airlines airways carrier
/organization/company: company corporation manufacturer firm bank retailer brand inc
/organization/educational_institution: university college school academy institute
/organization/fraternity_sorority: fraternity sorority
/organization/sports_league: league conference division
/organization/sports_team: team club franchise fc
/organization/terrorist_organization: militia terrorist militant
/park: park garden gardens forest
/people/ethnicity: ethnicity people tribe nationality minority
/person: person man woman character scientist professor businessman
/person/actor: actor actress comedian
/person/architect: architect
/person/artist: artist painter sculptor photographer
/person/athlete: athlete player footballer boxer quarterback pitcher cricketer wrestler
/person/author: author writer novelist poet journalist playwright
/person/coach: coach manager
/person/director: director filmmaker producer
/person/doctor: doctor physician surgeon dr
/person/engineer: engineer inventor
/person/monarch: king queen emperor monarch prince princess
/person/musician: musician singer composer rapper guitarist songwriter artist
/person/politician: politician president senator governor minister mayor congressman
/person/religious_leader: bishop pope priest rabbi pastor
/person/soldier: soldier officer admiral colonel commander
/person/terrorist: terrorist militant
/play: play musical opera
/product: product device toy
/product/airplane: aircraft airplane plane helicopter jet
/product/camera: camera
/product/car: car automobile vehicle truck sedan
/product/computer: computer laptop processor console
/product/engine_device: engine turbine
/product/instrument: instrument
/product/mobile_phone: phone smartphone
/product/ship: ship vessel submarine boat uss
/product/spacecraft: spacecraft satellite rocket shuttle
/product/weapon: weapon rifle gun missile pistol
/rail/railway: railway railroad
/religion/religion: religion faith denomination
/software: software application browser app
/time: day year month date time
/title: title position job profession rank
/train: train locomotive
/transit: subway metro transit bus
/transportation/road: road street highway avenue freeway
/visual_art/color: color colour shade
/written_work: book novel poem essay manuscript
"""

# Words of a trade, anywhere in the text, help to choose among the children of one first level.
_SPORT = (
    "season game team league coach scored championship playoff tournament football basketball baseball "
    "soccer hockey cricket rugby tennis golf olympic player quarterback pitcher yard inning match race"
)
_TOPICS = f"""
/organization/sports_team: {_SPORT}
/organization/company: company business ceo shares revenue customer sales acquired subsidiary investor
/organization/educational_institution: student campus professor graduated degree faculty
/person/athlete: {_SPORT}
/person/actor: actor actress film movie starring starred star role cast television sitcom
/person/author: author novel book writer poem poet published
/person/artist: painting painter gallery sculpture exhibition art
/person/director: directed director
/person/musician: album song band singer music guitar concert rapper recorded composer
/person/politician: election elected senate senator congress parliament government minister president
/person/politician: party campaign vote governor mayor democrat democratic republican political
/person/soldier: army battle regiment troops commander
"""


def _table(listing: str) -> dict[str, tuple[str, ...]]:
    table: dict[str, tuple[str, ...]] = {}
    for path, words in (line.split(":") for line in listing.strip().splitlines()):
        table[path] = (*table.get(path, ()), *words.split())
    return table


LABEL_WORDS = _table(_WORDS)
TOPIC_WORDS = _table(_TOPICS)
TYPES = tuple(LABEL_WORDS)

# The first levels that each coarse type covers. Any other first level is `misc`.
COVERED = {
    "person": ("person", "god"),
    "location": ("location", "geography", "park", "astral_body"),
    "facility": ("building", "transportation", "rail", "transit", "metropolitan_transit"),
    "organization": (
        "organization",
        "government",
        "government_agency",
        "military",
        "news_agency",
        "newspaper",
        "broadcast",
        "broadcast_network",
        "education",
    ),
    "nationality": ("people", "religion"),
    "work": ("art", "music", "written_work", "broadcast_program", "play", "award"),
    "product": ("product", "software", "game", "internet", "train"),
    "event": ("event",),
    "law": ("law",),
    "language": ("language",),
    "date": ("time",),
}


def first_level(path: str) -> str:
    return path.split("/")[1]


def coarse_type_of_path(path: str) -> str:
    return next((coarse for coarse, levels in COVERED.items() if first_level(path) in levels), "misc")
