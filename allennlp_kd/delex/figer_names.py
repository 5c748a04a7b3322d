"""Lists of names that the typer leans on."""


def _names(listing: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in " ".join(listing.split()).split(","))


# A spread of names of many types. The model's mean answer for them shows which words it says of anything.
REFERENCE = _names("""
Meryl Streep, Frank Gehry, Claude Monet, Serena Williams, Jane Austen, Alex Ferguson, Stanley Kubrick,
Henry VIII, Bob Dylan, Angela Merkel, Desmond Tutu, Erwin Rommel, Nikola Tesla, Peterson, Maria Alvarez,
Lisbon, Denver, Peru, Kenya, Ontario, Nevada, Marin County, Danube, Scandinavia, Tower Bridge, Sardinia,
Mont Blanc, Yosemite, Neptune, Heathrow, Hoover Dam, Mayo Clinic, Hilton, Wembley Stadium, Louvre, Route 66,
Siemens, Lufthansa, Stanford University, Real Madrid, NBA, Hezbollah, Red Cross, Sigma Chi, Labour Party,
Senate, FBI, Royal Navy, Reuters, The Guardian, CBS, Amtrak, Nasdaq, Casablanca, Seinfeld, Hamlet, Moby Dick,
Bohemian Rhapsody, Mona Lisa, Tetris, Photoshop, Wikipedia, iPhone, Boeing 747, Ford Mustang, Titanic,
Voyager 2, AK-47, violin, Korean War, Hurricane Andrew, Wimbledon, Christmas, Nobel Prize, Clean Air Act,
Swahili, Buddhism, Kurds, Zeus, euro, malaria, aspirin, insulin, sodium, kidney, lasagna, oak, otter, purple,
Tuesday, professor, physics
""")

# Language models call any place a country or a state, but these classes are small enough to list.
COUNTRIES = _names("""
Afghanistan, Albania, Algeria, America, Andorra, Angola, Antigua and Barbuda, Argentina, Armenia, Australia,
Austria, Azerbaijan, Bahamas, Bahrain, Bangladesh, Barbados, Belarus, Belgium, Belize, Benin, Bhutan, Bolivia,
Bosnia, Bosnia and Herzegovina, Botswana, Brazil, Britain, Brunei, Bulgaria, Burkina Faso, Burma, Burundi,
Cambodia, Cameroon, Canada, Cape Verde, Central African Republic, Chad, Chile, China, Colombia, Comoros,
Congo, Costa Rica, Croatia, Cuba, Cyprus, Czech Republic, Czechia, Czechoslovakia, Denmark, Djibouti,
Dominica, Dominican Republic, East Germany, East Timor, Ecuador, Egypt, El Salvador, England,
Equatorial Guinea, Eritrea, Estonia, Eswatini, Ethiopia, Fiji, Finland, France, Gabon, Gambia, Georgia,
Germany, Ghana, Great Britain, Greece, Grenada, Guatemala, Guinea, Guinea-Bissau, Guyana, Haiti, Holland,
Honduras, Hungary, Iceland, India, Indonesia, Iran, Iraq, Ireland, Israel, Italy, Ivory Coast, Jamaica, Japan,
Jordan, Kazakhstan, Kenya, Kiribati, Korea, Kosovo, Kuwait, Kyrgyzstan, Laos, Latvia, Lebanon, Lesotho,
Liberia, Libya, Liechtenstein, Lithuania, Luxembourg, Macedonia, Madagascar, Malawi, Malaysia, Maldives, Mali,
Malta, Marshall Islands, Mauritania, Mauritius, Mexico, Micronesia, Moldova, Monaco, Mongolia, Montenegro,
Morocco, Mozambique, Myanmar, Namibia, Nauru, Nepal, Netherlands, New Zealand, Nicaragua, Niger, Nigeria,
North Korea, North Macedonia, Northern Ireland, Norway, Oman, Pakistan, Palau, Palestine, Panama,
Papua New Guinea, Paraguay, Persia, Peru, Philippines, Poland, Portugal, Prussia, Qatar, Romania, Russia,
Rwanda, Saint Lucia, Samoa, San Marino, Saudi Arabia, Scotland, Senegal, Serbia, Seychelles, Sierra Leone,
Singapore, Slovakia, Slovenia, Solomon Islands, Somalia, South Africa, South Korea, South Sudan, Soviet Union,
Spain, Sri Lanka, Sudan, Suriname, Sweden, Switzerland, Syria, Taiwan, Tajikistan, Tanzania, Thailand, Togo,
Tonga, Trinidad and Tobago, Tunisia, Turkey, Turkmenistan, Tuvalu, UAE, Uganda, UK, Ukraine,
United Arab Emirates, United Kingdom, United States, United States of America, Uruguay, US, USA, USSR,
Uzbekistan, Vanuatu, Venezuela, Vietnam, Wales, West Germany, Yemen, Yugoslavia, Zambia, Zimbabwe
""")

# Of the United States, Canada and Australia. New York and Washington are as often cities.
PROVINCES = _names("""
Alabama, Alaska, Arizona, Arkansas, California, Colorado, Connecticut, Delaware, Florida, Georgia, Hawaii,
Idaho, Illinois, Indiana, Iowa, Kansas, Kentucky, Louisiana, Maine, Maryland, Massachusetts, Michigan,
Minnesota, Mississippi, Missouri, Montana, Nebraska, Nevada, New Hampshire, New Jersey, New Mexico,
North Carolina, North Dakota, Ohio, Oklahoma, Oregon, Pennsylvania, Rhode Island, South Carolina,
South Dakota, Tennessee, Texas, Utah, Vermont, Virginia, West Virginia, Wisconsin, Wyoming, Alberta,
British Columbia, Manitoba, New Brunswick, Newfoundland, Nova Scotia, Ontario, Quebec, Saskatchewan,
New South Wales, Queensland, South Australia, Tasmania, Western Australia
""")
