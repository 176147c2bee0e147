"""What exports call their columns and how they spell values. A new vendor is a new entry here."""

# Names are compared without case, accents, punctuation or a unit in brackets. Where a file has several names for one
# role, the earliest here wins.
ALIASES = {
    "time": "timemsc datetime timestamp opentime gmttime localtime timeutc utctime utc transacttime tsevent time unix "
    "unixtimestamp unixtime epoch ts t date tradedate tradingdate observationdate dtyyyymmdd day hour",
    "open": "open openprice opening openingprice bidopen openbid o",
    "high": "high highprice bidhigh highbid max h",
    "low": "low lowprice bidlow lowbid min l",
    "close": "close closelast closeprice closing closingprice bidclose closebid c adjclose adjustedclose",
    "price": "last lastprice tradeprice price",  # a bar's close or a trade's price
    "bid": "bid bidprice bestbid bestbidprice",
    "ask": "ask askprice bestask bestaskprice offer",
    "volume": "realvolume volumereal volume vol totalvolume basevolume volumefrom sharestraded quantity qty size "
    "amount v",
    "tick_volume": "tickvolume tickvol tickqty ticks tradecount numberoftrades trades count",
    "spread": "spread",
    "symbol": "symbol ticker instrument pair",
}
# The same in languages that write a decimal comma, where 1.234 may be a whole number.
COMMA_ALIASES = {
    "time": "zeit uhrzeit hora heure ora время data datum fecha дата",
    "open": "abertura apertura eroffn eroffnung eroffnungskurs ouv ouverture otwarcie откр",
    "high": "maxima maximo massimo hoch plushaut najwyzszy макс",
    "low": "minima minimo tief plusbas najnizszy мин",
    "close": "fechamento cierre chiusura schluss schlusskurs cloture zamkniecie",
    "price": "ultimo zuletzt dernier цена",
    "volume": "volumen wolumen объем",
}
# The columns of a calendar of scheduled news. It may also name its time as above.
EVENT_ALIASES = {
    "time": "eventtime releasetime eventdate releasedate start starttime startdate when",
    "name": "event eventname name title headline indicator release news description subject ereignis evento событие",
    "currency": "currency cur ccy currencycode country countrycode wahrung moeda divisa devise валюта",
}
# What pandas and yfinance write above an index. It is the time where no column has a time's name.
INDEX_NAMES = ("", "unnamed0", "index", "indexlevel0", "price")

# Files without a header: each field's name, with the kind of cell it must hold (a number, unless given).
CELLS = {
    "number": r"[-+]?\d[\d.,\s]*(e[-+]?\d+)?",
    "stamp": r"\w+[-/. ]+\w+[-/., ]+\d.*|(1[89]|20)\d{6}([ t].+)?|\d{9,19}(\.\d+)?",
    "date": r"([a-z]{3,9},? )?(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[-. ]*[a-z]{3,9}[-., ]*\d{2,4}"
    r"|[a-z]{3,9}[-. ]+\d\d?,? \d{4}|(1[89]|20)\d{6})([ t_,]+\d.*)?|\d{10}(\d{3}){0,3}(\.\d+)?",
    "clock": r"\d\d?:\d\d.*",
    "epoch": r"\d{10,19}(\.0)?",
    "metatrader": r"\d{4}\.\d\d\.\d\d( .+)?",
    "histdata": r"\d{8} \d{9}",
    "word": r"[a-z].*",
}
HEADERLESS = (
    "time:stamp close",
    "date:stamp time:clock close",
    "time:stamp open high low close",
    "date:stamp time:clock open high low close",
    "time:stamp open high low close volume",  # HistData, NinjaTrader
    "date:stamp time:clock open high low close tick_volume",  # MetaTrader 4
    "time:metatrader open high low close tick_volume volume",  # MetaTrader 5, saved from a chart
    "date:metatrader time:clock open high low close tick_volume volume spread",  # MetaTrader 5
    "time:epoch open high low close volume tick_volume",  # Kraken
    "time:epoch open high low close volume -:epoch - tick_volume - - -",  # Binance klines
    "- price volume - - time:epoch -:word -:word",  # Binance aggregate trades, spot
    "- price volume - - time:epoch -:word",  # and futures
    "- price volume - time:epoch -:word -:word",  # Binance trades, spot
    "- price volume - time:epoch -:word",  # and futures
    "time:histdata bid ask -",
    "symbol:word time:stamp bid ask",  # TrueFX
)

# Dates in strptime codes. Any of - / . , and space stands for the others, and a time of day may follow.
PLAIN_DATES = ("%Y-%m-%d", "%Y%m%d", "%d %b %y", "%d%b%y", "%b %d %y", "%Y %b %d", "%Y-%m")
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "%d/%m/%y", "%m/%d/%y", "%y/%m/%d"  # only a file's values tell these apart
EPOCH = "%s"
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

SEPARATORS = ("\t", ";", "|", ",", " ")  # of two that fit a file equally, the earlier
MISSING = ("", "null", "nan", "n/a", "na", "none", "-", "--", ".", "#n/a", "<na>")
CURRENCY = r"(us|r|hk|a|c)?\p{Sc}|usd|eur|gbp|jpy|chf"
SUFFIXES = {"k": "e3", "m": "e6", "b": "e9", "t": "e12", "%": ""}
