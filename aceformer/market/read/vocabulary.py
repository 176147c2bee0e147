"""What exports call their columns and how they spell values. A new vendor is a new entry here."""

# Names are compared without case, accents, punctuation or a unit in brackets. Where a file has several names for one
# role, the earliest here wins.
ALIASES = {
    # Names of the open come first. Beside a period's start, a "time open" is that of its first trade.
    "time": "periodstart timeperiodstart windowstart barstart timeopen opentime openingtime opendatetime "
    "opentimestamp klineopentime starttime timestart candlebegintime start begin "
    "timemsc datetime timestamp gmttime localtime timeutc utctime utc transacttime tsevent time unix unixtimestamp "
    "unixtime epoch ts t date tradedate tradingdate observationdate dtyyyymmdd ds day hour "
    "时间 時間 交易时间 日時 日期 交易日期 交易日 日付 날짜 일자",
    "end": "timeclose closetime closingtime closedatetime closetimestamp klineclosetime endtime timeend periodend "
    "timeperiodend windowend barend end 结束时间 收盘时间",  # the time, where no other column is
    "open": "open openprice opening openingprice bidopen openbid bido o 1open priceopen midopen openmid mido "
    "开盘 开盘价 開盤 開盤價 始値 시가",
    "high": "high highprice bidhigh highbid bidh max h 2high pricehigh midhigh highmid midh "
    "最高 最高价 最高價 高 高値 고가",
    "low": "low lowprice bidlow lowbid bidl min l 3low pricelow midlow lowmid midl 最低 最低价 最低價 低 安値 저가",
    "close": "close closelast closeprice closing closingprice bidclose closebid bidc c 4close priceclose midclose "
    "closemid midc 收盘 收盘价 收盤 收盤價 收市 收市價 終値 종가",
    "price": "last lastprice tradeprice price 成交价 成交價 成交价格 最新价 价格",  # a bar's close or a trade's price
    "bid": "bid bidprice bestbid bestbidprice bidpx00",
    "ask": "ask askprice bestask bestaskprice askpx00 offer",
    "volume": "realvolume volumereal volume vol totalvolume basevolume volumefrom sharestraded quantity qty size "
    "amount v 5volume 6volume volumetraded tradedvolume tradevolume tradingvolume totaltradequantity "
    "totaltradedquantity tradedquantity tradedqty tottrdqty ttltrdqnty ttltradgvol noofshares "
    "成交量 交易量 成交股數 出来高 거래량",
    "tick_volume": "tickvolume tickvol tickqty ticks tradecount numberoftrades trades count",
    "spread": "spread",
    "symbol": "symbol ticker instrument pair tscode secid 股票代码 证券代码 代码",
    "label": "name code stock stockcode stockname company security asset coin uniqueid instrumentid permno isin "
    "股票名称 名称",  # the symbol, where no other column is
    "ask_open": "askopen openask asko",
    "ask_high": "askhigh highask askh",
    "ask_low": "asklow lowask askl",
    "ask_close": "askclose closeask askc",
    "adj_open": "adjopen adjustedopen openadj",
    "adj_high": "adjhigh adjustedhigh highadj",
    "adj_low": "adjlow adjustedlow lowadj",
    "adj_close": "adjclose adjustedclose closeadj closeadjusted adjusted adjcloseprice 5adjustedclose 調整後終値",
    "adj_volume": "adjvolume adjustedvolume volumeadj",
    "dividend": "dividend dividends divcash cashdividend dividendamount 7dividendamount exdividend",  # on its ex-date
    "split": "splitfactor splitratio splitcoefficient stocksplits 8splitcoefficient",  # new shares for one old
    "flags": "flags",
}
# A column with one of these words in its name may have been meant for a role, if it has no other word of NOT_LIKELY.
LIKELY = {
    "open": "open opening",
    "high": "high highest hi max maximum",
    "low": "low lowest lo min minimum",
    "volume": "volume vol quantity qty qnty shares contracts lots turnover traded",
    "spread": "spread",
    "ask": "ask",
    "adj_close": "adj adjusted",
    "dividend": "dividend dividends div",
}
NOT_LIKELY = "interest int time date bid ask size implied realized realised buy sell taker yield outstanding"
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
    "time": "eventtime releasetime eventdate releasedate startdate when earningsdate reportdate reporteddate "
    "announcementdate announcedate eventstartdate startdatetime earningstime reporttime calltime earningscalltime",
    "name": "event eventname name title headline indicator release news description subject ereignis evento событие "
    "eventtitle",
    "currency": "currency cur ccy currencycode country countrycode wahrung moeda divisa devise валюта",
    "country": "country countrycode countryname region nation land pais pays страна",
    "symbol": "symbol symbols ticker tickers tickersymbol stocksymbol actsymbol instrument pair tscode secid",
    "label": "code stock stockcode company security asset underlying",  # the symbol, if it holds tickers
    "zone": "timezone tz timezonename timezoneshortname utcoffset gmtoffset zone",
    "year": "year",
}
# What pandas and yfinance write above an index. It is the time where no column has a time's name.
INDEX_NAMES = ("", "unnamed0", "index", "indexlevel0", "price")

# Files without a header: each field's name, with the kind of cell it must hold (a number, unless given).
CELLS = {
    "number": r"[-+]?\d[\d.,\s]*(e[-+]?\d+)?",
    "stamp": r"\w+[-/. ]+\w+[-/., ]+\d.*|(1[89]|20)\d{6}([ t].+)?|\d{9,19}(\.\d+)?",
    "date": r"([a-z]{3,9},? )?(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[-. ]*[a-z]{3,9}[-., ]*\d{2,4}"
    r"|\d{4}年.+日|[a-z]{3,9}[-. ]+\d\d?,? \d{4}|(1[89]|20)\d{6})([ td_,]+\d.*)?|\d{10}(\d{3}){0,3}(\.\d+)?",
    "clock": r"\d\d?:\d\d.*",
    "epoch": r"\d{10,19}(\.0)?",
    "metatrader": r"\d{4}\.\d\d\.\d\d( .+)?",
    "histdata": r"\d{8} \d{9}",
    "ninjatrader": r"\d{8} \d{6} \d{7}",
    "word": r"[a-z].*",
}
HEADERLESS = (
    "time:ninjatrader price bid ask volume",
    "time:ninjatrader price volume",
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
PLAIN_DATES = ("%Y-%m-%d", "%Y%m%d", "%d %b %y", "%d%b%y", "%b %d %y", "%Y %b %d", "%Y-%m", "%Y年%m月%d日")
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "%d/%m/%y", "%m/%d/%y", "%y/%m/%d"  # only a file's values tell these apart
EPOCH = "%s"
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# A time may end in an IANA zone or in one of these. CST and IST are left out: each stands for several zones.
ZONE_HOURS = {
    "est": -5,
    "edt": -4,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
    "bst": 1,
    "cet": 1,
    "cest": 2,
}
ZONE_HOURS |= {"eet": 2, "eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
ZONE_NICKNAMES = {"et": "America/New_York", "ct": "America/Chicago", "pt": "America/Los_Angeles"}

SEPARATORS = ("\t", ";", "|", ",", " ")  # of two that fit a file equally, the earlier
MISSING = ("", "null", "nan", "n/a", "na", "none", "-", "--", ".", "#n/a", "<na>")
CURRENCY = r"(us|r|hk|a|c)?\p{Sc}|usd|eur|gbp|jpy|chf"
SUFFIXES = {"k": "e3", "m": "e6", "b": "e9", "t": "e12", "%": "", "万": "e4", "亿": "e8"}
