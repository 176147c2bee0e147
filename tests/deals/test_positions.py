"""Open positions, as people type them and as brokers export them."""

import pandas as pd
import pytest

from aceformer import AceformerError, ReadOptions
from aceformer.deals.positions import read_positions, symbols_of
from aceformer.report.notices import say_all

HELD = [("EURUSD", 1, 0.5, None, 1.0851, 1.08, 1.095), ("USDJPY", -1, 1.25, None, 151.25, None, None)]
OPEN = [
    "Time|Position|Symbol|Type|Volume|Price|S / L|T / P|Market Price|Swap|Profit|Comment",
    "2024.03.04 10:00:00|71|EURUSD|buy|0.5|1.08510|1.08000|1.09500|1.08600|0.00|45.00|note:",
    "2024.03.04 11:00:00|72|USDJPY|sell|1.25|151.250|||151.300|- 1.48|-41.31|",
]
CLOSED = [
    "Positions",
    "Time|Position|Symbol|Type|Volume|Price|S / L|T / P|Time|Price|Commission|Swap|Profit",
    "2024.03.01 10:00:00|60|GBPUSD|buy|2|1.26000|||2024.03.01 12:00:00|1.26100|-14.00|0.00|200.00",
    "Orders",
    "Open Time|Order|Symbol|Type|Volume|Price|S / L|T / P|Time|State|Comment",
    "2024.03.01 10:00:00|60|GBPUSD|buy|2 / 2|market|||2024.03.01 10:00:00|filled|",
    "Deals",
    "Time|Deal|Symbol|Type|Direction|Volume|Price|Order|Commission|Fee|Swap|Profit|Balance|Comment",
    "2024.03.01 10:00:00|50|GBPUSD|buy|in|2|1.26000|60|-7.00|0.00|0.00|0.00|9 993.00|",
]
REPORT = [
    *("Trade History Report", "Name:|A Trader", "Account:|5001 (USD, Broker-Demo, demo, Hedge)", *CLOSED),
    *("Open Positions", *OPEN, "|||||||||-1.48|3.69|", "Working Orders"),
    "Open Time|Order|Symbol|Type|Volume|Price|S / L|T / P|Market Price|State|Comment",
    "2024.03.04 12:00:00|73|EURUSD|buy limit|1 / 0|1.07000|||1.08600|placed|",
    *("Balance:|10 186.00|Free Margin:|9 000.00", "Equity:|10 189.69|Margin Level:|856.50%"),
]


def page(lines):
    rows = ("<tr>" + "".join(f"<td>{cell}</td>" for cell in line.split("|")) + "</tr>" for line in lines)
    return "<html><body><table>\n" + "\n".join(rows) + "\n</table></body></html>"


FORMS = {
    "plain": "symbol,side,lots,entry,stop,target\nEURUSD,long,0.5,1.0851,1.08,1.095\nUSDJPY,short,1.25,151.25,,\n",
    "signed": "Symbol, Lots, Entry, SL, TP\nEURUSD, +0.5, 1.0851, 1.08, 1.095\n\nUSDJPY, -1.25, 151.25\nGOLD, 0\n",
    "spreadsheet": "My trades, 4 March;;;;;\n;;;;;\nTICKER;B/S;Volume;Open price;Stop loss;Take profit\n"
    "EURUSD;Buy;0,50;1,0851;1,0800;1,0950\nUSDJPY;SELL;1,25;151,25;0;0\nTotal;;1,75;;;\n",
    "aligned": "symbol  side  lots  entry   stop  target\nEURUSD  buy   0.5   1.0851  1.08  1.095\n"
    "USDJPY  sell  1.25  151.25  -     -\n",
    "units named": "Symbol\tDirection\tQuantity\tEntry\tT/P\tS/L\nEURUSD\tBuy\t0.5 Lots\t1.0851\t1.095\t1.08\n"
    "USDJPY\tSell\t1.25 Lots\t151.25\t-\t-\n",
    "terminal": "\n".join(OPEN).replace("|", "\t"),
    "package": "ticket,type,volume,price_open,sl,tp,price_current,symbol\n71,0,0.5,1.0851,1.08,1.095,1.086,EURUSD\n"
    "72,1,1.25,151.25,0.0,0.0,151.3,USDJPY\n",
    "report": page(REPORT),
    "statement": page(
        [
            "Closed Transactions:",
            "Ticket|Open Time|Type|Size|Item|Price|S / L|T / P|Close Time|Price|Commission|Taxes|Swap|Profit",
            "60|2024.03.01 10:00|buy|2.00|gbpusd|1.26000|0.00000|0.00000|2024.03.01 12:00|1.26100|0|0|0|200.00",
            "Open Trades:",
            "Ticket|Open Time|Type|Size|Item|Price|S / L|T / P||Price|Commission|Taxes|Swap|Profit",
            "71|2024.03.04 10:00|buy|0.50|EURUSD|1.08510|1.08000|1.09500||1.08600|0|0|0|45.00",
            "72|2024.03.04 11:00|sell|1.25|USDJPY|151.250|0.000|0.000||151.300|0|0|0|-41.31",
            *("|0.00|0.00|0.00|3.69", "|Floating P/L:|3.69", "Working Orders:"),
            "Ticket|Open Time|Type|Size|Item|Price|S / L|T / P|Market Price|",
            "73|2024.03.04 12:00|buy limit|1.00|eurusd|1.07000|0.00000|0.00000|1.08600|",
        ]
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (path := tmp_path / "open.csv").write_text(text, encoding)
        return read_positions(path, ReadOptions(**options))

    return read


def figures(holdings):
    return [position[:-1] for position in holdings.positions]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_positions(read, form):
    holdings = read(FORMS[form], "utf-16" if form == "report" else "utf-8")
    assert figures(holdings) == HELD and not holdings.notices


def test_a_dataframe_and_a_workbook_are_read_as_a_file_is(tmp_path):
    table = pd.DataFrame({"lots": [0.5, -1.25], "entry": [1.0851, 151.25], "stop": [1.08, None], "target": [1.095, 0]})
    table.index = pd.Index(["EURUSD", "USDJPY"], name="symbol")
    table.to_excel(tmp_path / "open.xlsx")
    assert figures(read_positions(table)) == figures(read_positions(tmp_path / "open.xlsx")) == HELD


def test_sizes_that_are_not_lots_say_what_they_count(read):
    statement = (
        "Trades,Header,DataDiscriminator,Symbol,Date/Time,Quantity,T. Price\nTrades,Data,Order,QXB,2024-03-01,7,50\n"
        "Open Positions,Header,DataDiscriminator,Symbol,Quantity,Mult,Cost Price,Close Price\n"
        "Open Positions,Data,Summary,ESH4,-2,50,5100.25,5120\nOpen Positions,Data,Lot,ESH4,-2,50,5100.25,5120\n"
        "Open Positions,Total,,,,,,\n"
    )
    assert figures(read(statement)) == [("ESH4", -1, 2, 50, 5100.25, None, None)]
    assert figures(read("symbol,type,shares\nQXA,Cash,30\n")) == [("QXA", 1, 30, 1, None, None, None)]
    assert figures(read("pair,units\nEURUSD,-20k\n")) == [("EURUSD", -1, 20_000, 1, None, None, None)]


def test_what_is_left_out_is_named(read):
    holdings = read("symbol,side,lots\nEURUSD,buy,1\nEURUSD,sell stop,2\nGBPUSD,,\n")
    assert len(holdings.positions) == 1 and [text.partition(" has ")[2] for text in say_all(holdings.notices)] == [
        "1 pending order, which went uncounted. The first is in line 3.",
        "1 line of text, which went uncounted. The first is in line 4.",
    ]


def test_no_line_of_words_hides_the_positions_below_it(read):
    header, *rows = FORMS["aligned"].splitlines()
    assert figures(read("\n".join([header, rows[0], "# these 2 are for the week to come", rows[1]]))) == HELD
    holdings = read("\n".join([header, "text word count USD USD USD", *rows]))
    assert figures(holdings) == HELD and "line 2" in say_all(holdings.notices)[0]


def test_a_header_alone_is_an_account_without_positions(read):
    assert read("symbol,side,lots\n").positions == []


def test_a_number_that_reads_both_ways_needs_the_decimal_mark(read):
    with pytest.raises(AceformerError, match="'1,500' can be read in two ways"):
        read("symbol;lots\nQXA;1,500\n")
    assert read("symbol;lots\nQXA;1,500\n", decimal=".").positions[0].lots == 1500
    assert read("symbol,lots,stop\nEURUSD,1,1.085\n").positions[0].stop == 1.085


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "the file is empty"),
        ("EURUSD,buy,0.5\n", "Begin it with symbol,side,lots"),
        ("symbol,side,stop\nEURUSD,buy,1.08\n", "no column for the lots"),
        ("symbol,type,lots\nEURUSD,Verkauf,1\n", "line 2: 'Verkauf' is no side"),
        ("symbol,type,lots\nEURUSD,1,1\n", "line 2: '1' is no side"),
        ("symbol,side,lots\nEURUSD,buy,1\nGBPUSD,,1\n", "line 3: '' is no side"),
        ("symbol,side,lots\nEURUSD,buy,-1\n", "line 2: a long cannot have '-1' lots"),
        ("symbol,side,lots\n,buy,1\n", "line 2: the position has no symbol"),
        ("symbol,lots,stop\nEURUSD,1,\n,2,1.08\n", "line 3: the position has no symbol"),
        ("symbol,side,lots\nEURUSD,buy,\n", "line 2: '' under lots is not a number"),
        ("symbol,lots\nEURUSD,0,5\n", "line 2: it has 3 fields, and the header 2"),
        ("symbol,lots,stop\nEURUSD,1,25pips\n", "line 2: '25pips' under stop is not a price"),
        ("symbol,lots,stop\nEURUSD,1,1.1%\n", "line 2: '1.1%' under stop is not a price"),
        ("\n".join(CLOSED).replace("|", ";"), "closed positions, orders or deals, and no open position"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_line(read, text, message):
    with pytest.raises(AceformerError, match=f"open.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        *((name, "EURUSD_H1") for name in ("eurusd", "EURUSD.m", "EURUSDm", "EUR/USD", "EURUSDc", "frxEURUSD")),
        *(("GOLD", "XAUUSD_H1"), ("US30.cash", "US30_H1"), ("#QXA", "QXA_D1"), ("QXA.US", "QXA_D1")),
        *(("BTCUSDT", "BTC/USDT"), ("BRK-B", "BRK.B"), ("SAP.DE", "SAP.DE_D1")),
        *((name, None) for name in ("QX", "QXAB", "BRK.A", "SAP", "BTCUSD", "EURGBP", "US300", "QXA.L")),
    ],
)
def test_a_brokers_name_finds_its_bars_and_no_others(name, symbol):
    symbols = "EURUSD_H1", "XAUUSD_H1", "US30_H1", "QXA_D1", "BTC/USDT", "BRK.B", "SAP.DE_D1"
    assert symbols_of(name, symbols) == ([symbol] if symbol else [])
