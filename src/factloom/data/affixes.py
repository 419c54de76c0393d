"""Closed word classes that occur beside proper names."""

# Without their periods. Forms that are also frequent words or acronyms, such as "AS", are omitted.
LEGAL_FORMS = str.split(
    "Inc Incorporated Corp Corporation Co Ltd Limited LLC LLP LP PLC Plc plc Pte Pty Pvt Sdn Bhd "
    "GmbH AG KG KGaA SE SA SAS SARL SpA Srl SL NV BV AB ASA ApS Oy Oyj Ltda KK Kft Zrt ООО ОАО ПАО"
)
TITLES = str.split(
    "Mr Mrs Ms Miss Mx Dr Doctor Prof Professor Rev Reverend Sir Dame Lord Lady Madame "
    "President Premier Chancellor Minister Secretary Senator Sen Representative Rep Congressman "
    "Congresswoman Governor Gov Mayor Ambassador Commissioner Councillor Speaker Judge Justice "
    "King Queen Prince Princess Emperor Empress Sultan Sheikh Pope Cardinal Archbishop Bishop "
    "Rabbi Imam Ayatollah Pastor General Gen Admiral Adm Marshal Colonel Col Commander Captain "
    "Capt Lieutenant Lt Sergeant Sgt Inspector Detective Officer Coach Chairman Chairwoman Chair "
    "Director Chief Leader CEO CFO"
)
WEEKDAYS = str.split("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
MONTHS = str.split(
    "January February March April May June July August September October November December"
)
# These precede a month, and not a given name such as "April".
TEMPORAL_MODIFIERS = str.split("in since until last next this early late")
# With one of these prefixes, a name denotes a different location.
LOCATION_PREFIXES = str.split(
    "New North South East West Northern Southern Eastern Western Central Upper Lower Greater "
    "San Santa São Los Las Port Fort Lake Mount Cape"
)
