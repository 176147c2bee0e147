"""How brokers' reports lay out their positions, fills and deposits. A new kind is a new entry here."""

TIMES = ("entry_time", "exit_time")
MONEY = ("commission", "swap", "profit")  # of a position, which nets their sum
REQUIRED = ("symbol", "side", "lots", "entry_time", "entry_price", "exit_time", "exit_price", "profit")
OF_A_FILL = REQUIRED[:5]  # a fill's time and price have the roles of an entry's
SIDES = {"buy": 1, "sell": -1, "long": 1, "short": -1, "bot": 1, "sld": -1, "bought": 1, "sold": -1}
SIGNS = {"1": 1, "+1": 1, "1.0": 1, "-1": -1, "-1.0": -1}  # only under a header that names the side
OPENS, CLOSES = {"in", "o", "open"}, {"out", "c", "close"}  # among the words of a fill's effect

# Names are compared without case, punctuation or a unit in brackets. Of two columns of one name, the first takes the
# earlier role: a history has "Time" and "Price" twice.
SIDE_NAMES = "type side action direction buysell openingdirection closingdirection"  # the one that holds sides
SYMBOL_NAMES = "symbol item instrument ticker pair market"
POSITION_NAMES = {
    "ticket": "ticket position order dealid id",
    "symbol": SYMBOL_NAMES,
    "lots": "closingquantity volume size lots lot quantity unitslots qty units shares closingvolume",
    "entry_time": "time opentime timeopen openingtime entrytime opendate entrydate",
    "entry_price": "price openprice priceopen openingprice entryprice",
    "exit_time": "time closetime timeclose closingtime exittime closedate exitdate",
    "exit_price": "price closeprice priceclose closingprice exitprice",
    "entry_date": "opendate entrydate",
    "exit_date": "closedate exitdate",
    "stop": "sl stop stoploss",
    "target": "tp target takeprofit",
    "commission": "commission commissions",
    "taxes": "taxes fee fees",
    "swap": "swap swaps",
    "profit": "profit gross grossprofit",
    "net": "net netprofit",
    "lot_size": "lotsize",
    "currency": "currency",
    "transfers": "transfers",
    "balance": "balance",
}
FILL_NAMES = {
    "ticket": "deal tradeid ibexecid execid",
    "symbol": SYMBOL_NAMES,
    "lots": "executed filled quantity qty volume size shares units lots amount",
    "entry_time": "datetime time tradetime timestamp date tradedate",
    "entry_price": "price tprice tradeprice fillprice averageprice avgtradingprice",
    "entry_date": "date tradedate",
    "effect": "direction entry code opencloseindicator",
    "held": "positionside",
    "level": "datadiscriminator levelofdetail",
    "commission": "commission commissions commfee commin ibcommission fee fees",
    "taxes": "fee fees taxes",
    "fee_currency": "feecoin feeasset feecurrency commissionasset ibcommissioncurrency",
    "swap": "swap",
    "profit": "profit realizedprofit",
    "lot_size": "multiplier",
    "value": "proceeds notionalvalue",
    "currency": "currency currencyprimary quoteasset",
    "balance": "balance",
}
TRANSFER_NAMES = {"entry_time": "time datetime settledate date", "profit": "amount", "currency": "currency"}
WITH_CURRENCY = ("net", "gross", "balance", "amount", "commin")  # "Net USD", "Comm in EUR"
UNIT_NAMES = {"units", "shares", "closingvolume"}  # these count no lots

# Positions that are still open, as reports list them and as people type them.
OPEN_NAMES = {
    "symbol": f"{SYMBOL_NAMES} financialinstrument contract asset stock name",
    "lots": "lots lot volume size quantity qty shares units positionsize positionamt position amount lotsize",
    "entry": "entry entryprice openprice priceopen openingprice averageprice avgprice costprice averagecost avgcost "
    "averagecostbasis purchaseprice buyprice price open",
    "stop": "stop sl stoploss stopprice stoplevel slprice",
    "target": "target tp takeprofit targetprice tpprice",
    "lot_size": "lotsize contractsize multiplier mult",
    "entry_time": POSITION_NAMES["entry_time"],
    "exit_time": POSITION_NAMES["exit_time"],
    "level": FILL_NAMES["level"],
}
OPEN_SIDE_NAMES = "side positionside type action direction buysell longshort bs openingdirection position"
OPEN_SIDES = SIDES | {"b": 1, "l": 1, "s": -1}
TYPE_CODES = {"0": 1, "1": -1}  # of the MetaTrader5 package's positions, whose entry is `price_open`
NO_SIDES = {"cash", "margin", "stock", "equity", "etf", "fund"}  # what a column "Type" may hold instead
OPEN_TITLES = {"openpositions", "opentrades"}  # a statement's other tables then hold none
NOT_OPEN = {"state", "deal", "executed", "datadiscriminator"}  # columns of orders and of deals
TOTALS = {"total", "totals", "summary", "account"}  # the last ends the table that `risk` gives

# How the type of a row begins if it moves money without a trade.
DEPOSITS = ("balance", "deposit", "withdraw", "transfer")
CHARGES = ("bonus", "charge", "commission", "correction", "dividend", "interest", "tax")
CREDIT = "credit"  # lent by the broker, and no part of the balance
SUMMARIES = {"summary", "profit", "total"}  # the symbols under which brokers sum up archived positions

# Columns that give an exporter away, and what it leaves unsaid.
NET_PROFIT = {"opendate", "action", "pips"}  # Myfxbook
SPOT = ({"pair", "executed"}, {"market", "total"}, {"pair", "total"})  # Binance, where nothing is sold short
SPELLINGS = (
    (NET_PROFIT, "%m/%d/%y"),
    ({"openingdirection"}, "%d/%m/%y"),  # cTrader
    ({"closingdirection"}, "%d/%m/%y"),
    ({"pair", "executed"}, "%y-%m-%d"),
    ({"realizedprofit", "maker"}, "%y-%m-%d"),
)

# MetaTrader translates a header, but not "buy" and "sell". So in any other language a table goes by its cells.
LAYOUTS = {
    "MetaTrader 5 report": "entry_time ticket symbol side lots entry_price stop target exit_time exit_price "
    "commission swap profit",
    "MetaTrader 4 statement": "ticket entry_time side lots symbol entry_price stop target exit_time exit_price "
    "commission taxes swap profit",
    "MetaTrader 5 signal": "entry_time side lots symbol entry_price closed_lots exit_time exit_price "
    "commission swap profit",
    "MetaTrader 4 signal": "entry_time side lots symbol entry_price stop target exit_time exit_price "
    "commission swap profit comment",
    "MetaTrader 5 deals": "entry_time ticket symbol side effect lots entry_price order commission taxes swap profit "
    "balance comment",
    "MetaTrader 5 deals, older": "entry_time ticket symbol side effect lots entry_price order commission swap profit "
    "balance comment",
}
