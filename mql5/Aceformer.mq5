// Joins a MetaTrader 5 chart to `aceformer study-online --follow --account`. See docs/metatrader.md.
//
// On a chart it writes closed bars and the account's state, draws the forecast in signal.json, and brings its position
// to what that wants. Keeping the position's stop up needs neither bars nor a signal. In the Strategy Tester it replays
// a finished run's orders.csv.
#property description "Writes bars for aceformer, and draws and trades its signals."
#property version     "1.10"

input bool   AllowTrading   = false;     // Send orders
input bool   AllowRealMoney = false;     // Send them on a real-money account too
input long   MagicNumber    = 20240408;  // Magic number, which marks its own positions
input int    Deviation      = 20;        // Points that the price may move before a requote
input int    HistoryBars    = 10000;     // Most bars to write at a start
input string ReplayRun      = "run";     // Tester: the run's folder, below Common\Files
input string ReplaySymbol   = "";        // Tester: the symbol's name in that run, if not the chart's

#define SHARED        (FILE_COMMON | FILE_SHARE_READ | FILE_SHARE_WRITE)
#define SYNC_PAUSE    10    // seconds, for the terminal to hear of positions, deals and new levels
#define UNKNOWN_PAUSE 180   // after a request that may have been filled, unless the position shows it sooner
#define HISTORY_PAUSE 60    // without an older bar, after which the history is taken to be all there is
#define STALE_SECONDS 120   // after which a tick no longer tells the price
#define STOP_ATTEMPTS 3     // to give a position its missing stop, before it is closed
#define MOST_KEPT     100   // positions in its memory
#define DAY           86400
#define HAIR          1e-9  // less than any step of lots or price
#define DRAWING       "aceformer "  // begins the name of each of its objects on the chart

enum Answer  // what a return code says of a request
{
   ANSWER_DONE,
   ANSWER_MOVED,    // the price has
   ANSWER_NOT_NOW,  // no request would have been taken
   ANSWER_REFUSED,
   ANSWER_UNKNOWN   // it may have been filled, or may yet be
};

enum Purpose  // of a request
{
   FOR_STOP,  // puts back a stop, or closes a position that cannot have one
   FOR_EXIT,
   FOR_LEVELS,
   FOR_ENTRY
};

// Each purpose has its own allowance of failed requests: so many in a row, and then one in so many seconds. Together
// they make 248 in any 24 hours, as some firms allow 250.
const int IN_A_ROW[4]      = {30, 10, 4, 12};
const int SECONDS_APART[4] = {720, 2700, 7200, 3000};

struct Wanted  // the position that a signal asks for
{
   datetime bar;           // the closed bar that it follows
   long     run;           // the number of the run that gave it; 0 if it has none
   bool     replace;       // `open`: close the earlier position first. A `hold` never opens one
   int      direction;     // 1 long, -1 short, 0 flat
   double   lots;
   double   stop;          // 0 is none, here and below
   double   target;
   double   max_distance;  // from the fill to the stop, at which the new lots risk all that they may
   double   max_spread;    // at which lots are opened
};

struct Held  // a position with its magic number; a hedging account can have several
{
   long     ticket;
   long     identifier;
   datetime time;
   int      direction;
   double   lots;
   double   price;
   double   stop;
   double   target;
};

struct Kept  // what it remembers of a position of its own
{
   long     identifier;
   datetime ordered;     // the bar of the signal on which it opened the position; 0 if it has only the run's word
   int      period;      // the time frame of that signal
   long     run;         // and its run
   double   run_stop;    // the signals' levels
   double   run_target;
   double   stop;        // the levels last seen at the broker, other than a stop beyond the run's
   double   target;
   bool     by_hand;     // the target is the user's
   int      attempts;    // in a row, to give it its missing stop. A restart forgets this and the next
   long     pause_end;   // while the terminal may still show the levels from before a change
};

struct Entry  // the newest, written down before it is sent
{
   datetime bar;     // of its signal
   int      period;
   long     run;
   datetime time;
   int      direction;
   double   lots;    // of the whole position with it; fewer than the signal's, if the price had run
   double   unseen;  // lots that were sent, and are in no position yet
   double   stop;
   double   target;
};

bool     g_testing;
string   g_status;
string   g_note;
string   g_notes;          // all since the signal, a line each
string   g_hindrance;      // what keeps the signal's order from being carried out
string   g_published;      // those two, as aceformer has them
datetime g_quoted;         // TimeCurrent() at the last look
long     g_skew;           // seconds from the computer's idea of the server's time to the real one

string   g_stem;           // the path of its files below Common\Files, without an ending
string   g_memory_path;
int      g_files_lock = INVALID_HANDLE;
int      g_magic_lock = INVALID_HANDLE;
datetime g_written;        // the newest bar in the file
datetime g_history_start;  // the chart's oldest bar, when the file was last compared with it
int      g_loaded;         // bars of a history that is still short
datetime g_drawn;          // the bar whose forecast is on the chart
string   g_rows[];         // of orders.csv
int      g_next_row;
int      g_distance_column;

Wanted   g_wanted;
string   g_order;          // g_wanted in words
string   g_run_positions;  // the signal's list of identifiers; "" if it has none
string   g_delayed;        // what last kept this signal's entry waiting
string   g_dropped;        // why it was given up

Kept     g_kept[];         // these three outlast a restart
Entry    g_entry;
long     g_whole_at[4];    // by purpose: when its allowance is whole again, by TimeGMT()
bool     g_unsaved;

int      g_failures[4];    // by purpose, in a row
long     g_due[4];         // by purpose; seconds by Clock(), as are the ends of the pauses
long     g_sync_pause_end;
long     g_start_pause_end;
long     g_history_pause_end;
long     g_deal_pause_end;
double   g_awaited_lots;   // the net position that ends that pause early
int      g_awaited_payer;  // the allowance that then gets its request back

//--- Messages, clocks and prices -------------------------------------------------------------------------------------

void Show(const string news)
{
   Print(news);
   Comment("aceformer: ", g_status, "\n", g_note);
}

bool Say(const string status)  // how things stand. Always false, so that a check can end with it
{
   bool changed = status != g_status;
   g_status = status;
   if(changed)
      Show(status);
   return false;
}

bool Note(const string note)  // what has happened. It stands below the status until the next signal
{
   bool changed = note != g_note;
   g_note = note;
   if(StringFind(g_notes, note) < 0)
      g_notes += note + "\r\n";
   if(changed)
      Show(note);
   return false;
}

long Clock()
{
   return g_testing ? (long)TimeCurrent() : (long)(GetTickCount64() / 1000);
}

// The server's time. TimeCurrent() stands still without quotes, and TimeTradeServer() is only as right as the
// computer's clock, so that is set by the quotes while they flow.
datetime Now()
{
   datetime quoted = TimeCurrent();
   if(quoted > g_quoted && quoted <= g_quoted + 60)
      g_skew = (long)quoted - (long)TimeTradeServer();
   g_quoted = quoted;
   datetime reckoned = (datetime)((long)TimeTradeServer() + g_skew);
   return reckoned > quoted ? reckoned : quoted;
}

bool Fresh(const MqlTick &tick)
{
   return Now() <= tick.time + STALE_SECONDS;
}

// The first moment from `time` on at which the symbol is traded. Quotes can come earlier, and a session can run past
// midnight. A symbol without sessions is taken to be open.
datetime NextTrading(const datetime time)
{
   long today = (long)time / DAY;
   for(long day = today - 1; day <= today + 7; day++)
   {
      ENUM_DAY_OF_WEEK weekday = (ENUM_DAY_OF_WEEK)((day + 4) % 7);  // 1970 began on a Thursday
      datetime begins = 0;
      datetime ends = 0;
      for(uint i = 0; SymbolInfoSessionTrade(_Symbol, weekday, i, begins, ends); i++)
         if((long)time < day * DAY + (long)ends)
            return (long)time < day * DAY + (long)begins ? (datetime)(day * DAY + (long)begins) : time;
   }
   return time;
}

string Timeframe()
{
   return StringSubstr(EnumToString(Period()), StringLen("PERIOD_"));
}

double FloorLots(const double lots)  // within what one order may carry
{
   double step = SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_STEP);
   double capped = MathMin(lots, SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_MAX));
   if(step <= 0 || capped < SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_MIN) - HAIR)
      return 0.0;
   return NormalizeDouble(MathFloor(capped / step + 1e-6) * step, 8);
}

double TickSize(const string symbol)
{
   return MathMax(MathMax(SymbolInfoDouble(symbol, SYMBOL_TRADE_TICK_SIZE), SymbolInfoDouble(symbol, SYMBOL_POINT)), HAIR);
}

double RoundLevel(const double level, const int way)  // up (1) or down (-1): outwards, the same prices reach it
{
   double step = TickSize(_Symbol);
   return level == 0 ? 0.0 : NormalizeDouble(way * MathCeil(way * level / step - 1e-6) * step, _Digits);
}

bool Same(const double one, const double other)
{
   return MathAbs(one - other) < HAIR;
}

double Tighter(const double stop, const double other, const int direction)
{
   return stop == 0 || (other != 0 && direction * (other - stop) > 0) ? other : stop;
}

// How far the price has to go to a position's level; `way` is -1 for the stop and 1 for the target.
double Room(const double level, const int way, const int direction, const MqlTick &tick)
{
   double exit_price = direction > 0 ? tick.bid : tick.ask;
   return level == 0 ? DBL_MAX : way * direction * (level - exit_price);
}

bool Fits(const double level, const int way, const int direction, const MqlTick &tick)
{
   double least = MathMax((double)SymbolInfoInteger(_Symbol, SYMBOL_TRADE_STOPS_LEVEL), 1.0) * _Point;
   return Room(level, way, direction, tick) > least - HAIR;
}

//--- Files and their text --------------------------------------------------------------------------------------------

bool ReadLines(const string path, string &lines[])
{
   ArrayResize(lines, 0);
   int file = FileOpen(path, FILE_READ | FILE_TXT | FILE_ANSI | SHARED, 0, CP_UTF8);
   if(file == INVALID_HANDLE)
      return false;
   for(int count = 0; !FileIsEnding(file); count++)
   {
      ArrayResize(lines, count + 1, 1000);
      lines[count] = FileReadString(file);
   }
   FileClose(file);
   return true;
}

bool WriteAndClose(const int file, const string text)
{
   bool written = (int)FileWriteString(file, text) >= StringLen(text);
   FileFlush(file);
   FileClose(file);
   return written;
}

bool WriteAt(const string path, const long offset, const string text)  // a negative offset appends
{
   int file = FileOpen(path, FILE_READ | FILE_WRITE | FILE_TXT | FILE_ANSI | SHARED, 0, CP_UTF8);
   if(file == INVALID_HANDLE)
      return Say("Cannot open " + path + ". Close the program that holds it.");
   bool placed = FileSeek(file, offset < 0 ? (long)FileSize(file) : offset, SEEK_SET);
   return (WriteAndClose(file, placed ? text : "") && placed) || Say("Cannot write " + path + ". Free some space.");
}

bool Replace(const string path, const string text)  // in one step
{
   int file = FileOpen(path + ".new", FILE_WRITE | FILE_TXT | FILE_ANSI | SHARED, 0, CP_UTF8);
   return file != INVALID_HANDLE && WriteAndClose(file, text)
          && FileMove(path + ".new", FILE_COMMON, path, FILE_COMMON | FILE_REWRITE);
}

bool IsAmount(const string text)
{
   ushort first = StringGetCharacter(text, 0);
   return first >= '0' && first <= '9';
}

string Unquoted(const string json)  // the string that it begins with. Letters beyond ASCII stand there as escapes
{
   string text = "";
   for(int i = 1; i < StringLen(json) && StringGetCharacter(json, i) != '"'; i++)
   {
      bool escaped = StringGetCharacter(json, i) == '\\';
      if(escaped)
         i++;
      if(!escaped || StringGetCharacter(json, i) != 'u')
      {
         text += StringSubstr(json, i, 1);
         continue;
      }
      int code = 0;
      for(int digit = 1; digit <= 4; digit++)
         code = 16 * code + StringFind("0123456789abcdef", StringSubstr(json, i + digit, 1));
      text += ShortToString((ushort)code);
      i += 4;
   }
   return text;
}

string Value(const string &lines[], const string key)  // of JSON with one key a line; "" if it is missing
{
   string start = "\"" + key + "\": ";
   for(int i = 0; i < ArraySize(lines); i++)
   {
      int at = StringFind(lines[i], start);
      if(at < 0)
         continue;
      string value = StringSubstr(lines[i], at + StringLen(start));
      if(StringGetCharacter(value, 0) == '"')
         return Unquoted(value);
      int last = StringLen(value) - 1;
      return last > 0 && StringGetCharacter(value, last) == ',' ? StringSubstr(value, 0, last) : value;
   }
   return "";
}

int Items(string list, string &items[])  // of a JSON list of numbers
{
   StringReplace(list, "[", "");
   StringReplace(list, "]", "");
   StringReplace(list, " ", "");
   return list == "" ? 0 : StringSplit(list, ',', items);
}

int Cells(const string row, string &cells[])  // of CSV, where a cell in quotes can hold commas
{
   int count = 1;
   bool quoted = false;
   ArrayResize(cells, count, 16);
   cells[0] = "";
   for(int i = 0; i < StringLen(row); i++)
   {
      ushort letter = StringGetCharacter(row, i);
      if(letter == '"')
         quoted = !quoted;
      else if(letter != ',' || quoted)
         cells[count - 1] += StringSubstr(row, i, 1);
      else
      {
         ArrayResize(cells, ++count, 16);
         cells[count - 1] = "";
      }
   }
   return count;
}

//--- Its memory: a file with a line for the allowances, the newest entry and each position ---------------------------

string Exact(const double value)
{
   return " " + StringFormat("%.15g", value);
}

string Counted(const long value)
{
   return " " + IntegerToString(value);
}

void Remember()
{
   if(g_testing)
      return;
   string text = "allowances";
   for(int i = 0; i < 4; i++)
      text += Counted(g_whole_at[i]);
   text += "\r\nentry" + Counted((long)g_entry.bar) + Counted(g_entry.period) + Counted((long)g_entry.time)
           + Counted(g_entry.direction) + Exact(g_entry.lots) + Exact(g_entry.unseen) + Exact(g_entry.stop)
           + Exact(g_entry.target) + Counted(g_entry.run) + "\r\n";
   for(int i = 0; i < ArraySize(g_kept); i++)
      text += "position" + Counted(g_kept[i].identifier) + Counted((long)g_kept[i].ordered) + Counted(g_kept[i].period)
              + Exact(g_kept[i].run_stop) + Exact(g_kept[i].run_target) + Exact(g_kept[i].stop)
              + Exact(g_kept[i].target) + Counted(g_kept[i].by_hand ? 1 : 0) + Counted(g_kept[i].run) + "\r\n";
   if(Replace(g_memory_path, text))
      g_unsaved = false;
   else
      Note("Cannot write " + g_memory_path + ". Free some space, or close the program that holds it.");
}

void Forget(const int at)
{
   int count = ArraySize(g_kept) - 1;
   for(int i = at; i < count; i++)
      g_kept[i] = g_kept[i + 1];
   ArrayResize(g_kept, count);
   g_unsaved = true;
}

// The oldest makes room. None goes for being closed: after a break, the terminal shows no positions for a while.
int Keep(const long identifier, const datetime ordered, const int period, const long run, const double stop,
         const double target)
{
   if(ArraySize(g_kept) >= MOST_KEPT)
      Forget(0);
   int at = ArraySize(g_kept);
   ArrayResize(g_kept, at + 1);
   g_kept[at].identifier = identifier;
   g_kept[at].ordered = ordered;
   g_kept[at].period = period;
   g_kept[at].run = run;
   g_kept[at].run_stop = stop;
   g_kept[at].run_target = target;
   g_kept[at].stop = stop;
   g_kept[at].target = target;
   g_kept[at].by_hand = false;
   g_kept[at].attempts = 0;
   g_kept[at].pause_end = 0;
   g_unsaved = true;
   return at;
}

int KeptAt(const long identifier)  // -1 if the position is not its own
{
   int at = ArraySize(g_kept) - 1;
   while(at >= 0 && g_kept[at].identifier != identifier)
      at--;
   return at;
}

void Recall()
{
   ArrayResize(g_kept, 0);
   ZeroMemory(g_entry);
   for(int i = 0; i < 4; i++)
      g_whole_at[i] = 0;
   string lines[];
   if(g_testing || !ReadLines(g_memory_path, lines))
      return;
   for(int line = 0; line < ArraySize(lines); line++)
   {
      string words[];
      int count = StringSplit(lines[line], ' ', words);
      if(count == 5 && words[0] == "allowances")
         for(int i = 0; i < 4; i++)
            g_whole_at[i] = StringToInteger(words[i + 1]);
      if(count == 10 && words[0] == "entry")
      {
         g_entry.bar = (datetime)StringToInteger(words[1]);
         g_entry.period = (int)StringToInteger(words[2]);
         g_entry.time = (datetime)StringToInteger(words[3]);
         g_entry.direction = (int)StringToInteger(words[4]);
         g_entry.lots = StringToDouble(words[5]);
         g_entry.unseen = StringToDouble(words[6]);
         g_entry.stop = StringToDouble(words[7]);
         g_entry.target = StringToDouble(words[8]);
         g_entry.run = StringToInteger(words[9]);
      }
      if(count == 10 && words[0] == "position")
      {
         int at = Keep(StringToInteger(words[1]), (datetime)StringToInteger(words[2]), (int)StringToInteger(words[3]),
                       StringToInteger(words[9]), StringToDouble(words[4]), StringToDouble(words[5]));
         g_kept[at].stop = StringToDouble(words[6]);
         g_kept[at].target = StringToDouble(words[7]);
         g_kept[at].by_hand = words[8] == "1";
      }
   }
}

//--- What the account holds -------------------------------------------------------------------------------------------

bool EnteredByOthers(const long identifier)  // on a netting account, others' trades join the one position
{
   if(!HistorySelectByPosition((ulong)identifier))
      return true;
   for(int i = 0; i < HistoryDealsTotal(); i++)
   {
      ulong deal = HistoryDealGetTicket(i);
      long reason = HistoryDealGetInteger(deal, DEAL_REASON);
      bool by_server = reason == DEAL_REASON_ROLLOVER || reason == DEAL_REASON_VMARGIN || reason == DEAL_REASON_SPLIT;
      long type = HistoryDealGetInteger(deal, DEAL_TYPE);
      bool traded = !by_server && (type == DEAL_TYPE_BUY || type == DEAL_TYPE_SELL);  // a dividend is a deal too
      if(traded && HistoryDealGetInteger(deal, DEAL_ENTRY) != DEAL_ENTRY_OUT
         && HistoryDealGetInteger(deal, DEAL_MAGIC) != MagicNumber)
         return true;
   }
   return false;
}

// Those with its magic number, oldest first, which the terminal's list need not be. False if any order would change
// a position that holds others' trades.
bool ReadPositions(Held &marked[])
{
   bool netting = AccountInfoInteger(ACCOUNT_MARGIN_MODE) != ACCOUNT_MARGIN_MODE_RETAIL_HEDGING;
   ArrayResize(marked, 0);
   for(int i = 0; i < PositionsTotal(); i++)
   {
      long ticket = (long)PositionGetTicket(i);
      if(ticket == 0 || PositionGetString(POSITION_SYMBOL) != _Symbol)
         continue;
      bool has_magic = PositionGetInteger(POSITION_MAGIC) == MagicNumber;
      long identifier = PositionGetInteger(POSITION_IDENTIFIER);
      if(netting && (!has_magic || EnteredByOthers(identifier)))
         return false;
      if(!has_magic)
         continue;
      datetime time = (datetime)PositionGetInteger(POSITION_TIME);
      int n = ArraySize(marked);
      ArrayResize(marked, n + 1);
      while(n > 0 && (marked[n - 1].time == time ? marked[n - 1].identifier > identifier : marked[n - 1].time > time))
      {
         marked[n] = marked[n - 1];
         n--;
      }
      marked[n].ticket = ticket;
      marked[n].identifier = identifier;
      marked[n].time = time;
      marked[n].direction = PositionGetInteger(POSITION_TYPE) == POSITION_TYPE_BUY ? 1 : -1;
      marked[n].lots = PositionGetDouble(POSITION_VOLUME);
      marked[n].price = PositionGetDouble(POSITION_PRICE_OPEN);
      marked[n].stop = PositionGetDouble(POSITION_SL);
      marked[n].target = PositionGetDouble(POSITION_TP);
   }
   return true;
}

void Recognise(const Held &position)  // as its own, if the newest entry can have opened it
{
   bool in_time = position.time >= g_entry.time - SYNC_PAUSE
                  && position.time <= g_entry.time + PeriodSeconds() + UNKNOWN_PAUSE;
   if(!in_time || position.direction != g_entry.direction || position.lots > g_entry.unseen + HAIR)
      return;
   g_entry.unseen -= position.lots;
   Keep(position.identifier, g_entry.bar, g_entry.period, g_entry.run, g_entry.stop, g_entry.target);
}

void Watch(const Held &position, Kept &kept)  // for levels that were changed by hand
{
   int direction = position.direction;
   if(position.stop != 0 && !Same(position.stop, kept.stop)
      && Same(position.stop, Tighter(position.stop, kept.run_stop, direction)))
   {
      if(!Same(position.stop, kept.run_stop))
         Note("Your stop at " + DoubleToString(position.stop, _Digits) + " is tighter than the run's, so it stays.");
      kept.stop = position.stop;
      g_unsaved = true;
   }
   bool cleared = position.stop == 0 && position.target == 0;  // some symbols lose both overnight
   if(!cleared && !Same(position.target, kept.target))
   {
      kept.target = position.target;
      kept.by_hand = position.target != 0 && !Same(position.target, kept.run_target);
      if(kept.by_hand && Same(position.target, TargetOf(kept, direction)))
         Note("Your take-profit at " + DoubleToString(position.target, _Digits) + " comes first, so it stays.");
      g_unsaved = true;
   }
}

double TargetOf(const Kept &kept, const int direction)  // the user's, unless the run's is nearer
{
   return kept.by_hand ? Tighter(kept.target, kept.run_target, -direction) : kept.run_target;
}

void PickOwn(const Held &marked[], Held &own[])
{
   ArrayResize(own, 0);
   for(int i = 0; i < ArraySize(marked); i++)
   {
      if(KeptAt(marked[i].identifier) < 0)
         Recognise(marked[i]);
      int at = KeptAt(marked[i].identifier);
      if(at < 0)
         continue;
      Watch(marked[i], g_kept[at]);
      int n = ArraySize(own);
      ArrayResize(own, n + 1);
      own[n] = marked[i];
   }
}

double NetLots(const Held &own[])
{
   double lots = 0;
   for(int i = 0; i < ArraySize(own); i++)
      lots += own[i].direction * own[i].lots;
   return lots;
}

string Obstacle(const bool alone)  // why no order may be sent, or ""
{
   if(g_testing)
      return "";
   if(!AllowTrading)
      return "Trading is off. Turn on the input 'Send orders'.";
   if(AccountInfoInteger(ACCOUNT_TRADE_MODE) == ACCOUNT_TRADE_MODE_REAL && !AllowRealMoney)
      return "This account holds real money, and the input that allows that is off.";
   if(TerminalInfoInteger(TERMINAL_TRADE_ALLOWED) == 0 || MQLInfoInteger(MQL_TRADE_ALLOWED) == 0)
      return "Algo Trading is off, in the toolbar or in the Advisor's properties.";
   if(!alone)
      return "The symbol's position holds trades that are not the Advisor's, so it is left alone.";
   return "";
}

//--- Requests --------------------------------------------------------------------------------------------------------

Answer AnswerOf(const uint code)
{
   switch(code)
   {
      case TRADE_RETCODE_DONE:
      case TRADE_RETCODE_DONE_PARTIAL:
      case TRADE_RETCODE_NO_CHANGES:
         return ANSWER_DONE;
      case TRADE_RETCODE_REQUOTE:
      case TRADE_RETCODE_PRICE_CHANGED:
      case TRADE_RETCODE_PRICE_OFF:
         return ANSWER_MOVED;
      case TRADE_RETCODE_TRADE_DISABLED:
      case TRADE_RETCODE_MARKET_CLOSED:
      case TRADE_RETCODE_TOO_MANY_REQUESTS:
      case TRADE_RETCODE_SERVER_DISABLES_AT:
      case TRADE_RETCODE_CLIENT_DISABLES_AT:
      case TRADE_RETCODE_FROZEN:
         return ANSWER_NOT_NOW;
      case TRADE_RETCODE_REJECT:
      case TRADE_RETCODE_CANCEL:
      case TRADE_RETCODE_INVALID:
      case TRADE_RETCODE_INVALID_VOLUME:
      case TRADE_RETCODE_INVALID_PRICE:
      case TRADE_RETCODE_INVALID_STOPS:
      case TRADE_RETCODE_NO_MONEY:
      case TRADE_RETCODE_INVALID_EXPIRATION:
      case TRADE_RETCODE_INVALID_FILL:
      case TRADE_RETCODE_ONLY_REAL:
      case TRADE_RETCODE_LIMIT_ORDERS:
      case TRADE_RETCODE_LIMIT_VOLUME:
      case TRADE_RETCODE_INVALID_ORDER:
      case TRADE_RETCODE_POSITION_CLOSED:
      case TRADE_RETCODE_INVALID_CLOSE_VOLUME:
      case TRADE_RETCODE_LIMIT_POSITIONS:
      case TRADE_RETCODE_REJECT_CANCEL:
      case TRADE_RETCODE_LONG_ONLY:
      case TRADE_RETCODE_SHORT_ONLY:
      case TRADE_RETCODE_CLOSE_ONLY:
      case TRADE_RETCODE_FIFO_CLOSE:
      case TRADE_RETCODE_HEDGE_PROHIBITED:
         return ANSWER_REFUSED;
   }
   return ANSWER_UNKNOWN;
}

bool Allows(const int purpose, const int spared)  // one more failure, with so many left after it
{
   return g_whole_at[purpose] - (long)TimeGMT() <= (long)(IN_A_ROW[purpose] - 1 - spared) * SECONDS_APART[purpose];
}

int Payer(const Purpose purpose)  // the allowance that covers a request, or -1. Half of the stops' may be borrowed
{
   if(Allows(purpose, 0))
      return purpose;
   return purpose != FOR_ENTRY && Allows(FOR_STOP, IN_A_ROW[FOR_STOP] / 2) ? (int)FOR_STOP : -1;
}

bool Due(const Purpose purpose)
{
   return Clock() >= g_due[purpose] && Payer(purpose) >= 0;
}

void Refund(const int payer)
{
   g_whole_at[payer] -= SECONDS_APART[payer];
   g_unsaved = true;
}

void Hurry(const Purpose purpose)
{
   g_failures[purpose] = 0;
   g_due[purpose] = 0;
}

// One that is due. It counts as failed until it is refunded, so that no restart loses count.
Answer Send(const Purpose purpose, MqlTradeRequest &request, MqlTradeResult &result)
{
   int payer = Payer(purpose);
   g_whole_at[payer] = (g_whole_at[payer] > (long)TimeGMT() ? g_whole_at[payer] : (long)TimeGMT()) + SECONDS_APART[payer];
   Remember();
   ZeroMemory(result);
   request.symbol = _Symbol;
   request.magic = (ulong)MagicNumber;
   if(!OrderSend(request, result) || result.retcode != TRADE_RETCODE_DONE)
      Note("The broker answered " + IntegerToString(result.retcode) + ": " + result.comment);

   Answer answer = AnswerOf(result.retcode);
   if(request.action == TRADE_ACTION_DEAL && (answer == ANSWER_DONE || answer == ANSWER_UNKNOWN))
      g_awaited_payer = payer;  // the deal has a pause of its own
   else if(result.retcode == TRADE_RETCODE_DONE)
   {
      Refund(payer);
      Hurry(purpose);
   }
   else
   {
      int failures = g_failures[purpose]++;
      double longest = failures < IN_A_ROW[purpose] / 2 ? 60.0 : 240.0;  // so that the allowance lasts
      g_due[purpose] = Clock() + (long)MathMin((answer == ANSWER_MOVED ? 1 : 5) * MathPow(2, MathMin(failures, 8)), longest);
   }
   return answer;
}

// Buys (1) or sells (-1), with what `request` has of a position or of levels. False if surely nothing was filled.
bool Deal(const Purpose purpose, MqlTradeRequest &request, const int direction, const double lots, const Held &own[],
          const MqlTick &tick)
{
   long fillings = SymbolInfoInteger(_Symbol, SYMBOL_FILLING_MODE);  // a mask, in other numbers than an order's
   request.action = TRADE_ACTION_DEAL;
   request.type = direction > 0 ? ORDER_TYPE_BUY : ORDER_TYPE_SELL;
   request.type_filling = (fillings & SYMBOL_FILLING_FOK) != 0 ? ORDER_FILLING_FOK
                          : ((fillings & SYMBOL_FILLING_IOC) != 0 ? ORDER_FILLING_IOC : ORDER_FILLING_RETURN);
   request.volume = lots;
   request.price = direction > 0 ? tick.ask : tick.bid;
   request.comment = "aceformer " + DoubleToString(request.price, _Digits);  // the journal measures slippage from it

   MqlTradeResult result;
   Answer answer = Send(purpose, request, result);
   if(answer != ANSWER_DONE && answer != ANSWER_UNKNOWN)
      return false;
   bool partial = result.retcode == TRADE_RETCODE_DONE_PARTIAL && result.volume > 0;
   g_awaited_lots = NetLots(own) + direction * (partial ? result.volume : lots);
   g_deal_pause_end = Clock() + UNKNOWN_PAUSE;  // even after "done", the position takes a moment to show it
   Hurry(purpose);
   return true;
}

bool Awaiting(const Held &own[])  // the last deal
{
   if(g_deal_pause_end != 0 && Same(NetLots(own), g_awaited_lots))
   {
      Refund(g_awaited_payer);
      g_deal_pause_end = 0;
   }
   if(Clock() >= g_deal_pause_end)
      g_deal_pause_end = 0;
   return g_deal_pause_end != 0;
}

ulong WorkingOrder()  // one of its own that the broker still holds, selected; or 0
{
   for(int i = 0; i < OrdersTotal(); i++)
   {
      ulong ticket = OrderGetTicket(i);
      if(ticket != 0 && OrderGetString(ORDER_SYMBOL) == _Symbol && OrderGetInteger(ORDER_MAGIC) == MagicNumber)
         return ticket;
   }
   return 0;
}

void Cancel(const ulong order)
{
   MqlTradeRequest request;
   MqlTradeResult result;
   ZeroMemory(request);
   request.action = TRADE_ACTION_REMOVE;
   request.order = order;
   if(Due(FOR_EXIT) && Send(FOR_EXIT, request, result) == ANSWER_DONE)
      g_due[FOR_EXIT] = Clock() + SYNC_PAUSE;
}

bool Reduce(const Purpose purpose, const Held &position, const double lots, const Held &own[], const MqlTick &tick)
{
   if(!Due(purpose) || Awaiting(own) || WorkingOrder() != 0)
      return false;
   MqlTradeRequest request;
   ZeroMemory(request);
   request.position = (ulong)position.ticket;
   request.deviation = (ulong)Deviation;
   Deal(purpose, request, -position.direction, MathMin(lots, SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_MAX)), own, tick);
   return true;  // it was sent
}

//--- Protecting its positions, from its memory alone -----------------------------------------------------------------

// The tightest that the broker would take. A level that is too near the price waits. An old price cannot tell.
double StopToSet(const Held &position, const Kept &kept, const MqlTick &tick)
{
   double stop = position.stop;
   if(!Fresh(tick) || Fits(kept.run_stop, -1, position.direction, tick))
      stop = Tighter(stop, kept.run_stop, position.direction);
   if(!Fresh(tick) || Fits(kept.stop, -1, position.direction, tick))
      stop = Tighter(stop, kept.stop, position.direction);
   return stop;
}

// A level that the broker holds is the broker's to act on. Any other may have been passed while it was not set.
bool Overtaken(const Held &position, const Kept &kept, const MqlTick &tick)
{
   double stop = Tighter(kept.run_stop, kept.stop, position.direction);
   double target = TargetOf(kept, position.direction);
   return (!Same(position.stop, stop) && Room(stop, -1, position.direction, tick) < HAIR)
          || (!Same(position.target, target) && Room(target, 1, position.direction, tick) < HAIR);
}

void SetLevels(const Held &position, Kept &kept, const MqlTick &tick)
{
   double target = TargetOf(kept, position.direction);
   MqlTradeRequest request;
   ZeroMemory(request);
   request.action = TRADE_ACTION_SLTP;
   request.position = (ulong)position.ticket;
   request.sl = StopToSet(position, kept, tick);
   request.tp = Fits(target, 1, position.direction, tick) ? target : position.target;
   if(Same(request.sl, position.stop) && Same(request.tp, position.target))
      return;
   bool lost = !Same(request.sl, position.stop) && (position.stop == 0 || !Same(position.stop, kept.stop));
   Purpose purpose = lost && Fresh(tick) ? FOR_STOP : FOR_LEVELS;  // a holiday must not use up the stops' allowance
   if(!Due(purpose))
      return;
   if(lost)
      Note("The stop was gone or loosened, and goes back to " + DoubleToString(request.sl, _Digits) + ".");
   if(position.stop == 0 && kept.attempts > 0)
      request.tp = position.target;  // the target may be what was refused
   MqlTradeResult result;
   Answer answer = Send(purpose, request, result);
   if(answer == ANSWER_DONE)
      kept.pause_end = Clock() + SYNC_PAUSE;
   if(position.stop != 0 || purpose != FOR_STOP)
      return;
   kept.attempts = answer == ANSWER_REFUSED || answer == ANSWER_DONE ? kept.attempts + 1 : 0;
   if(answer == ANSWER_REFUSED && kept.attempts >= STOP_ATTEMPTS)
      g_due[FOR_STOP] = 0;  // the close goes at once, or the broker might take a stop again by then
}

bool Protect(const Held &position, Kept &kept, const Held &own[], const MqlTick &tick)  // false if it has to be closed
{
   if(position.stop != 0)
      kept.attempts = 0;
   if(Clock() < kept.pause_end)
      return true;
   bool bare = position.stop == 0 && (kept.stop != 0 || kept.run_stop != 0);
   bool hopeless = bare && (kept.attempts >= STOP_ATTEMPTS || StopToSet(position, kept, tick) == 0);
   bool leaving = Fresh(tick) && (hopeless || Overtaken(position, kept, tick));
   if(leaving && Reduce(bare ? FOR_STOP : FOR_EXIT, position, position.lots, own, tick))
   {
      if(g_deal_pause_end != 0)
         Note(hopeless ? "The position is closed, as it cannot have its stop."
              : "The position is closed, as the price is past its stop or target.");
      if(kept.attempts >= STOP_ATTEMPTS)
         kept.attempts = STOP_ATTEMPTS - 1;  // should the close have failed too, the stop has its turn again
   }
   else
      SetLevels(position, kept, tick);
   return !leaving;
}

//--- Bringing the position to what is wanted -------------------------------------------------------------------------

// Which of these are the run's own. It names those that it saw at the bar's close; a signal without a list owns all.
void Reconcile(const Held &marked[], const datetime opened)
{
   string identifiers[];
   int count = Items(g_run_positions, identifiers);
   for(int i = 0; i < ArraySize(marked); i++)
   {
      bool listed = g_run_positions == "";
      for(int j = 0; j < count; j++)
         listed = listed || StringToInteger(identifiers[j]) == marked[i].identifier;
      int at = KeptAt(marked[i].identifier);
      if(listed && at < 0)
      {
         at = Keep(marked[i].identifier, 0, (int)Period(), g_wanted.run, marked[i].stop, marked[i].target);
         g_kept[at].run_stop = 0;
         g_kept[at].by_hand = marked[i].target != 0 && !Same(marked[i].target, g_wanted.target);
      }
      if(at < 0)
         continue;
      bool by_another = g_kept[at].period != (int)Period() || g_kept[at].run != g_wanted.run
                        || (g_kept[at].ordered == g_wanted.bar && marked[i].direction != g_wanted.direction);
      if(!listed && (marked[i].time < opened || by_another))
         Forget(at);
      else if(!Unwanted(marked[i], opened))
         Follow(g_kept[at], marked[i].direction);
   }
}

bool Unwanted(const Held &position, const datetime opened)
{
   return position.direction != g_wanted.direction || (g_wanted.replace && position.time < opened);
}

void Follow(Kept &kept, const int direction)  // the signal's levels; but a stop is never widened or taken off
{
   double stop = Tighter(kept.run_stop, g_wanted.stop, direction);
   g_unsaved = g_unsaved || !Same(stop, kept.run_stop) || !Same(g_wanted.target, kept.run_target);
   kept.run_stop = stop;
   kept.run_target = g_wanted.target;
}

// Whether more lots would undo a stop or a close by hand in this bar, or repeat an entry that has yet to show.
// If not, it gives the lots entered in this bar, and the sum of their ways to the stop.
bool EntrySpent(const datetime opened, const double held_lots, double &entered, double &risked)
{
   if(!HistorySelect(opened, TimeCurrent() + DAY))
      return true;
   for(int i = 0; i < HistoryDealsTotal(); i++)
   {
      ulong deal = HistoryDealGetTicket(i);
      if(HistoryDealGetString(deal, DEAL_SYMBOL) != _Symbol)
         continue;
      if(HistoryDealGetInteger(deal, DEAL_ENTRY) != DEAL_ENTRY_IN)
      {
         if(!g_wanted.replace || HistoryDealGetInteger(deal, DEAL_REASON) == DEAL_REASON_SO)
            return true;
      }
      else if(HistoryDealGetInteger(deal, DEAL_MAGIC) == MagicNumber
              && HistoryDealGetInteger(deal, DEAL_REASON) == DEAL_REASON_EXPERT)
      {
         double lots = HistoryDealGetDouble(deal, DEAL_VOLUME);
         entered += lots;
         risked += lots * MathAbs(HistoryDealGetDouble(deal, DEAL_PRICE) - g_wanted.stop);
      }
   }
   return entered > held_lots + HAIR;
}

// 1 if the time for an entry has passed, 0 if not, and -1 while the minutes that tell have not loaded. It counts from
// the bar's first prices that could be traded: a share's daily bar is dated hours before those.
int EntryLate(const datetime opened)
{
   double allowed = MathMax(60.0, MathMin(PeriodSeconds() / 4.0, 3 * 3600.0));
   if(g_testing || (double)(Now() - opened) <= allowed)
      return 0;
   datetime minutes[];
   if(CopyTime(_Symbol, PERIOD_M1, opened, TimeCurrent(), minutes) < 1
      || SeriesInfoInteger(_Symbol, PERIOD_M1, SERIES_SYNCHRONIZED) == 0)
      return -1;
   return (double)(Now() - NextTrading(minutes[0])) > allowed ? 1 : 0;
}

string Delay(const int late, const Held &own[], const MqlTick &tick)  // why an entry waits, or ""
{
   for(int i = 0; i < ArraySize(own); i++)
      if(own[i].stop == 0 && g_wanted.stop != 0)
         return "the position has no stop";
   if(late < 0)
      return "the minute bars have not loaded";
   if(!Fresh(tick))
      return "the last price is old";
   if(g_wanted.max_spread > 0 && tick.ask - tick.bid > g_wanted.max_spread + HAIR)
      return "the spread is over " + DoubleToString(g_wanted.max_spread / _Point, 0) + " points";
   if(!Due(FOR_ENTRY))
      return "the broker has refused it";
   return "";
}

bool Begun()  // this signal's entry
{
   return g_entry.bar == g_wanted.bar && g_entry.period == (int)Period() && g_entry.run == g_wanted.run;
}

void Open(const double lots, const Held &own[], const MqlTick &tick)
{
   int direction = g_wanted.direction;
   MqlTradeRequest request;
   ZeroMemory(request);
   request.sl = g_wanted.stop;
   request.tp = g_wanted.target;
   if(ArraySize(own) > 0)  // on a netting account, these replace the position's levels
   {
      request.sl = Tighter(request.sl, own[0].stop, direction);
      request.tp = TargetOf(g_kept[KeptAt(own[0].identifier)], direction);
   }
   double slack = Room(g_wanted.stop, -1, direction, tick) / 20;  // a fill may add a twentieth to the risk
   request.deviation = (ulong)(slack < Deviation * _Point ? MathFloor(slack / _Point) : (double)Deviation);

   Entry before = g_entry;
   g_entry.unseen = lots + (Begun() ? g_entry.unseen : 0.0);
   g_entry.time = Begun() ? g_entry.time : TimeCurrent();
   g_entry.bar = g_wanted.bar;
   g_entry.period = (int)Period();
   g_entry.run = g_wanted.run;
   g_entry.direction = direction;
   g_entry.lots = MathAbs(NetLots(own)) + lots;
   g_entry.stop = g_wanted.stop;
   g_entry.target = g_wanted.target;
   if(!Deal(FOR_ENTRY, request, direction, lots, own, tick))
      g_entry = before;
   g_unsaved = true;
}

string Drop(const string why)
{
   g_dropped = "No entry in this bar: " + why + ".";
   return g_dropped;
}

// Sends the lots that are missing, or as many as risk what was allowed at this price. Gives what keeps it, or "".
string Enter(const double missing, const Held &own[], const datetime opened, const MqlTick &tick)
{
   int direction = g_wanted.direction;
   double held_lots = MathAbs(NetLots(own));
   double entered = 0;
   double risked = 0;
   if(g_dropped != "" || EntrySpent(opened, held_lots, entered, risked))
      return g_dropped;
   int late = EntryLate(opened);
   if(late > 0)
      return Drop(g_delayed == "" ? "its signal came too late" : "its time ran out, as " + g_delayed);
   g_delayed = Delay(late, own, tick);
   if(g_delayed != "")
      return "The entry waits: " + g_delayed + ".";
   if(!Fits(g_wanted.stop, -1, direction, tick) || !Fits(g_wanted.target, 1, direction, tick))
      return Drop("the price is past its stop or target, or nearer to it than the broker allows");

   double lots = missing;
   if(g_wanted.max_distance > 0 && g_wanted.stop != 0)
   {
      double budget = (g_wanted.lots - held_lots + entered) * g_wanted.max_distance - risked;
      lots = FloorLots(MathMin(missing, budget / MathAbs((direction > 0 ? tick.ask : tick.bid) - g_wanted.stop)));
   }
   if(lots == 0)
      return Drop("the price is so far from the stop that the smallest volume would risk too much");
   if(lots < missing - HAIR)
      Note("The price has moved away from the stop, so it opens " + DoubleToString(lots, 2) + " lots.");
   Open(lots, own, tick);
   return "";
}

// Takes the next step: closes first, then lots. One deal a pass. Gives what keeps it, or "".
string Trade(const Held &own[], const bool beside_others, const datetime opened, const MqlTick &tick)
{
   ulong working = WorkingOrder();
   if(working != 0)
   {
      if((datetime)OrderGetInteger(ORDER_TIME_SETUP) < opened)  // an earlier bar left it
         Cancel(working);
      return "";
   }
   int count = ArraySize(own);
   for(int i = 0; i < count; i++)
      if(Unwanted(own[i], opened))
      {
         Reduce(FOR_EXIT, own[i], own[i].lots, own, tick);
         return "";
      }

   double lots = Begun() ? MathMin(g_entry.lots, g_wanted.lots) : g_wanted.lots;
   double excess = FloorLots(MathAbs(NetLots(own)) - lots);
   double missing = count > 0 || g_wanted.replace ? FloorLots(lots - MathAbs(NetLots(own))) : 0.0;
   if(excess == 0 && beside_others)
      return "A position with its magic number is not this run's. It is left alone, and nothing opens beside it.";
   if(excess == 0 && missing == 0)
      return "";
   if(Clock() < g_start_pause_end)
      return "Nothing is opened or resized in the first three minutes.";
   if(missing > 0)
      return Enter(missing, own, opened, tick);
   Reduce(FOR_EXIT, own[0], MathMin(excess, own[0].lots), own, tick);  // first in, first out
   return "";
}

//--- The forecast on the chart ---------------------------------------------------------------------------------------

void DrawLine(const string name, const datetime begins, const double first, const datetime ends, const double last,
              const color shade, const ENUM_LINE_STYLE style)
{
   ObjectCreate(0, DRAWING + name, OBJ_TREND, 0, begins, first, ends, last);
   ObjectSetInteger(0, DRAWING + name, OBJPROP_COLOR, shade);
   ObjectSetInteger(0, DRAWING + name, OBJPROP_STYLE, style);
   ObjectSetInteger(0, DRAWING + name, OBJPROP_RAY_RIGHT, false);
}

void DrawLabel(const string name, const datetime time, const double price, const color shade,
               const ENUM_ANCHOR_POINT anchor)
{
   string label = DRAWING + name + " label";
   ObjectCreate(0, label, OBJ_TEXT, 0, time, price);
   ObjectSetString(0, label, OBJPROP_TEXT, name + " " + DoubleToString(price, _Digits));
   ObjectSetInteger(0, label, OBJPROP_COLOR, shade);
   ObjectSetInteger(0, label, OBJPROP_ANCHOR, anchor);
   ObjectSetInteger(0, label, OBJPROP_FONTSIZE, 8);
}

void DrawEdge(const string name, const string &lines[], const string key)  // of the band, from the bar's close on
{
   string times[];
   string prices[];
   int steps = Items(Value(lines, "target_timestamps"), times);
   if(steps == 0 || Items(Value(lines, key), prices) != steps)
      return;
   datetime time = g_drawn;
   double price = StringToDouble(Value(lines, "close"));
   for(int i = 0; i < steps && StringToDouble(prices[i]) > 0; i++)
   {
      datetime next = (datetime)StringToInteger(times[i]);
      DrawLine(name + " step " + IntegerToString(i + 1), time, price, next, StringToDouble(prices[i]), clrDodgerBlue,
               STYLE_SOLID);
      time = next;
      price = StringToDouble(prices[i]);
   }
   if(time != g_drawn)
      DrawLabel(name, time, price, clrDodgerBlue, ANCHOR_LEFT);
}

void DrawStop(const string name, const string &lines[], const string key, const ENUM_ANCHOR_POINT anchor)
{
   string times[];
   int steps = Items(Value(lines, "target_timestamps"), times);
   double stop = StringToDouble(Value(lines, key));
   if(steps == 0 || stop <= 0)
      return;
   DrawLine(name, g_drawn, stop, (datetime)StringToInteger(times[steps - 1]), stop, clrOrangeRed, STYLE_DASH);
   DrawLabel(name, g_drawn, stop, clrOrangeRed, anchor);
}

void Draw(const string &lines[], const datetime bar)
{
   if(g_drawn == 0)
      ChartSetInteger(0, CHART_SHIFT, true);  // leaves room to the right of the last bar
   g_drawn = bar;
   ObjectsDeleteAll(0, DRAWING);
   DrawEdge("5%", lines, "q05");
   DrawEdge("95%", lines, "q95");
   DrawStop("long stop", lines, "long_stop", ANCHOR_LEFT_UPPER);
   DrawStop("short stop", lines, "short_stop", ANCHOR_LEFT_LOWER);
   ChartRedraw();
}

//--- What is wanted: signal.json on a chart, orders.csv in the Tester ------------------------------------------------

// Takes an order, as it is written. Gives what is wrong with it, or "".
string Want(const datetime bar, const string action, const string side, const string lots, const string stop,
            const string target, const string max_distance, const string max_spread)
{
   int direction = side == "long" ? 1 : (side == "short" ? -1 : 0);
   bool sound = direction == 0 ? side == "flat" && (action == "close" || action == "wait")
                : (action == "open" || action == "hold") && IsAmount(lots) && IsAmount(stop) && IsAmount(target);
   if(!sound)
      return "The order of " + TimeToString(bar) + " is damaged, and was ignored.";
   g_wanted.bar = bar;
   g_wanted.replace = action == "open";
   g_wanted.direction = direction;
   g_wanted.lots = direction == 0 ? 0.0 : FloorLots(StringToDouble(lots));
   g_wanted.stop = RoundLevel(StringToDouble(stop), -direction);
   g_wanted.target = RoundLevel(StringToDouble(target), direction);
   g_wanted.max_distance = StringToDouble(max_distance);
   if(g_wanted.max_distance > 0)  // the rounding of the stop cuts no lots
      g_wanted.max_distance += MathAbs(g_wanted.stop - StringToDouble(stop));
   g_wanted.max_spread = StringToDouble(max_spread);
   g_order = TimeToString(bar) + ": " + action + " " + side + " " + DoubleToString(g_wanted.lots, 2) + " lots.";
   g_note = "";
   g_notes = "";
   g_hindrance = "";
   g_delayed = "";
   g_dropped = "";
   Hurry(FOR_EXIT);
   Hurry(FOR_LEVELS);
   Hurry(FOR_ENTRY);
   return "";
}

string ReadSignal(const datetime closed)  // and draws it. Gives why it cannot be traded, or ""
{
   if(g_wanted.bar == closed)
      return "";
   string lines[];
   ReadLines(g_stem + "\\signal.json", lines);
   datetime bar = (datetime)StringToInteger(Value(lines, "timestamp"));
   bool on_paper = Value(lines, "account") == "0";  // such a run names the symbol after its file
   bool for_chart = (on_paper || Value(lines, "symbol") == _Symbol) && Value(lines, "timeframe") == Timeframe();
   if(for_chart && bar != g_drawn && bar <= closed)
      Draw(lines, bar);
   if(bar != closed)
      return "Waiting for the signal of " + TimeToString(closed) + ".";
   if(Value(lines, "account") != IntegerToString(AccountInfoInteger(ACCOUNT_LOGIN)))
      return "The signal was not sized for this account. Start aceformer with --account.";
   if(!for_chart)
      return "The signal is for another symbol or time frame.";
   if(Value(lines, "in_sample") != "false")
      return "The signal is for a bar that the model was trained on.";
   g_run_positions = Value(lines, "positions");
   g_wanted.run = StringToInteger(Value(lines, "run"));
   return Want(closed, Value(lines, "action"), Value(lines, "side"), Value(lines, "lots"), Value(lines, "stop_loss"),
               Value(lines, "take_profit"), Value(lines, "max_distance"), Value(lines, "max_spread"));
}

int Column(const string &header[], const string name)  // -1 if there is none
{
   int at = ArraySize(header) - 1;
   while(at >= 0 && header[at] != name)
      at--;
   return at;
}

bool LoadOrders()
{
   string summary[];
   if(!ReadLines(ReplayRun + "\\summary.json", summary) || !ReadLines(ReplayRun + "\\orders.csv", g_rows))
      return Say("Copy a run's folder, with orders.csv and summary.json, to Common\\Files\\" + ReplayRun + ".");
   if(Value(summary, "timeframe") != Timeframe())  // on shorter bars an order would be sent before it was made
      return Say("Test on the run's own time frame, " + Value(summary, "timeframe") + ".");
   if(Value(summary, "utc") == "true")
      return Say("The run's times are in UTC. Make it from this broker's own bars.");
   if(ArraySize(g_rows) == 0 || StringFind(g_rows[0], "time,action,side,lots,stop_loss,take_profit,") != 0)
      return Say("orders.csv has other columns than aceformer writes.");
   string cells[];
   int columns = Cells(g_rows[0], cells);
   int symbol_column = Column(cells, "symbol");
   g_distance_column = Column(cells, "max_distance");
   string symbol = StringLen(ReplaySymbol) == 0 ? _Symbol : ReplaySymbol;
   int count = 0;
   for(int i = 1; i < ArraySize(g_rows); i++)
      if(Cells(g_rows[i], cells) == columns && (symbol_column < 0 || cells[symbol_column] == symbol))
         g_rows[count++] = g_rows[i];
   ArrayResize(g_rows, count);
   return count > 0 || Say("orders.csv has no order for this symbol. Give its name in the run as an input.");
}

string ReadOrders(const datetime closed, const datetime opened)  // gives why there is nothing to trade, or ""
{
   if(g_wanted.bar != closed)  // without a new row, the position is held as it is
   {
      g_wanted.replace = false;
      g_dropped = g_order;
   }
   for(; g_next_row < ArraySize(g_rows); g_next_row++)
   {
      string cells[];
      Cells(g_rows[g_next_row], cells);
      StringReplace(cells[0], "-", ".");
      StringReplace(cells[0], "T", " ");
      datetime bar = StringToTime(cells[0]);
      if(bar >= opened)
         break;
      if(bar < closed)  // it lies before the test's start
         continue;
      string damage = Want(closed, cells[1], cells[2], cells[3], "0" + cells[4], "0" + cells[5],  // empty is none
                           g_distance_column < 0 ? "" : cells[g_distance_column], "");
      if(damage != "")
         Note(damage);
   }
   return g_wanted.bar == 0 ? "Waiting for the run's first order." : "";
}

//--- What aceformer reads: the account's file, under the field names of the MetaTrader5 package, and the bars ---------

string Whole(const string key, const long value)
{
   return ",\"" + key + "\":" + IntegerToString(value);
}

string Real(const string key, const double value)
{
   return ",\"" + key + "\":" + StringFormat("%.15g", value);
}

string Quoted(const string key, string value)
{
   StringReplace(value, "\\", "\\\\");
   StringReplace(value, "\"", "\\\"");
   return ",\"" + key + "\":\"" + value + "\"";
}

string Enclosed(const string left, const string items, const string right)  // each item begins with a comma
{
   return left + (items == "" ? "" : StringSubstr(items, 1)) + right;
}

// A CFD's profit does not use the stated tick value, so a broker may have it wrong tenfold, and with it the lots.
double TickValue(const string symbol)
{
   double stated = SymbolInfoDouble(symbol, SYMBOL_TRADE_TICK_VALUE);
   double step = TickSize(symbol);
   double bid = SymbolInfoDouble(symbol, SYMBOL_BID);
   double lots = SymbolInfoDouble(symbol, SYMBOL_VOLUME_MAX);  // a large trade, as its profit comes in cents
   double ticks = MathFloor(0.01 * bid / step) + 1;
   double profit = 0;
   if(!OrderCalcProfit(ORDER_TYPE_BUY, symbol, lots, bid, bid + ticks * step, profit) || profit <= 0)
      return stated;
   double paid = profit / (ticks * lots);
   return MathAbs(stated / paid - 1) > 0.05 ? paid : stated;
}

string SymbolJson()
{
   return Enclosed("{", Quoted("name", _Symbol) + Whole("digits", _Digits) + Real("point", _Point)
                   + Quoted("currency_base", SymbolInfoString(_Symbol, SYMBOL_CURRENCY_BASE))
                   + Quoted("currency_margin", SymbolInfoString(_Symbol, SYMBOL_CURRENCY_MARGIN))
                   + Quoted("currency_profit", SymbolInfoString(_Symbol, SYMBOL_CURRENCY_PROFIT))
                   + Real("bid", SymbolInfoDouble(_Symbol, SYMBOL_BID))
                   + Real("ask", SymbolInfoDouble(_Symbol, SYMBOL_ASK))
                   + Real("trade_contract_size", SymbolInfoDouble(_Symbol, SYMBOL_TRADE_CONTRACT_SIZE))
                   + Real("trade_tick_size", SymbolInfoDouble(_Symbol, SYMBOL_TRADE_TICK_SIZE))
                   + Real("trade_tick_value", TickValue(_Symbol))
                   + Whole("trade_stops_level", SymbolInfoInteger(_Symbol, SYMBOL_TRADE_STOPS_LEVEL))
                   + Real("volume_min", SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_MIN))
                   + Real("volume_max", SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_MAX))
                   + Real("volume_step", SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_STEP))
                   + Whole("swap_mode", SymbolInfoInteger(_Symbol, SYMBOL_SWAP_MODE))
                   + Real("swap_long", SymbolInfoDouble(_Symbol, SYMBOL_SWAP_LONG))
                   + Real("swap_short", SymbolInfoDouble(_Symbol, SYMBOL_SWAP_SHORT))
                   + Whole("swap_rollover3days", SymbolInfoInteger(_Symbol, SYMBOL_SWAP_ROLLOVER3DAYS)), "}");
}

long RunOf(const long identifier)  // that opened a position. One that closed before it showed is the newest entry's
{
   int at = KeptAt(identifier);
   return at >= 0 ? g_kept[at].run : g_entry.run;
}

string PositionsJson(const Held &marked[])
{
   string items = "";
   for(int i = 0; i < ArraySize(marked); i++)
   {
      int at = KeptAt(marked[i].identifier);
      datetime ordered = at >= 0 && g_kept[at].period == (int)Period() ? g_kept[at].ordered : (datetime)0;
      items += Enclosed(",{", Whole("ticket", marked[i].ticket) + Whole("identifier", marked[i].identifier)
                        + Whole("time", (long)marked[i].time) + Whole("type", marked[i].direction > 0 ? 0 : 1)
                        + Real("volume", marked[i].lots) + Real("price_open", marked[i].price)
                        + Real("sl", marked[i].stop) + Real("tp", marked[i].target)
                        + Whole("ordered", (long)ordered) + Whole("run", RunOf(marked[i].identifier)), "}");
   }
   return Enclosed("[", items, "]");
}

string ExposuresJson()  // what each of the account's positions is worth in its currency, whoever opened it
{
   string items = "";
   for(int i = 0; i < PositionsTotal(); i++)
   {
      if(PositionGetTicket(i) == 0)
         continue;
      string symbol = PositionGetString(POSITION_SYMBOL);
      double ticks = PositionGetDouble(POSITION_PRICE_CURRENT) / TickSize(symbol);
      items += Enclosed(",{", Quoted("symbol", symbol) + Whole("identifier", PositionGetInteger(POSITION_IDENTIFIER))
                        + Real("value", PositionGetDouble(POSITION_VOLUME) * ticks * TickValue(symbol)), "}");
   }
   return Enclosed("[", items, "]");
}

string DealsJson(const datetime since)  // the symbol's: a close by hand bears no magic number
{
   string items = "";
   int count = HistorySelect(since, TimeCurrent() + DAY) ? HistoryDealsTotal() : 0;
   for(int i = 0; i < count; i++)
   {
      ulong deal = HistoryDealGetTicket(i);
      if(HistoryDealGetString(deal, DEAL_SYMBOL) != _Symbol)
         continue;
      items += Enclosed(",{", Whole("ticket", (long)deal) + Whole("time", HistoryDealGetInteger(deal, DEAL_TIME))
                        + Whole("type", HistoryDealGetInteger(deal, DEAL_TYPE))
                        + Whole("entry", HistoryDealGetInteger(deal, DEAL_ENTRY))
                        + Whole("reason", HistoryDealGetInteger(deal, DEAL_REASON))
                        + Whole("magic", HistoryDealGetInteger(deal, DEAL_MAGIC))
                        + Whole("position_id", HistoryDealGetInteger(deal, DEAL_POSITION_ID))
                        + Whole("run", RunOf(HistoryDealGetInteger(deal, DEAL_POSITION_ID)))
                        + Real("volume", HistoryDealGetDouble(deal, DEAL_VOLUME))
                        + Real("price", HistoryDealGetDouble(deal, DEAL_PRICE))
                        + Real("sl", HistoryDealGetDouble(deal, DEAL_SL))
                        + Real("tp", HistoryDealGetDouble(deal, DEAL_TP))
                        + Real("commission", HistoryDealGetDouble(deal, DEAL_COMMISSION))
                        + Real("fee", HistoryDealGetDouble(deal, DEAL_FEE))
                        + Real("swap", HistoryDealGetDouble(deal, DEAL_SWAP))
                        + Real("profit", HistoryDealGetDouble(deal, DEAL_PROFIT))
                        + Quoted("comment", HistoryDealGetString(deal, DEAL_COMMENT)), "}");
   }
   return Enclosed("[", items, "]");
}

string AccountLine(const datetime closed, const datetime since, const Held &marked[], const string obstacle)
{
   string account = Whole("login", AccountInfoInteger(ACCOUNT_LOGIN))
                    + Whole("trade_mode", AccountInfoInteger(ACCOUNT_TRADE_MODE))
                    + Quoted("currency", AccountInfoString(ACCOUNT_CURRENCY))
                    + Real("equity", AccountInfoDouble(ACCOUNT_EQUITY));
   return Enclosed("{", Whole("timestamp", (long)closed) + Quoted("timeframe", Timeframe())
                   + Whole("magic", MagicNumber) + Quoted("obstacle", obstacle)
                   + Enclosed(",\"account\":{", account, "}") + ",\"symbol\":" + SymbolJson()
                   + ",\"positions\":" + PositionsJson(marked) + ",\"deals\":" + DealsJson(since)
                   + ",\"exposures\":" + ExposuresJson(), "}\r\n");
}

string BarLine(const MqlRates &bar)  // as the terminal exports it
{
   string line = TimeToString(bar.time) + " " + DoubleToString(bar.open, _Digits) + " "
                 + DoubleToString(bar.high, _Digits) + " " + DoubleToString(bar.low, _Digits) + " "
                 + DoubleToString(bar.close, _Digits) + " " + IntegerToString(bar.tick_volume) + " "
                 + IntegerToString(bar.real_volume) + " " + IntegerToString(bar.spread) + "\r\n";
   StringReplace(line, " ", "\t");
   return line;
}

datetime LineTime(string line)
{
   StringReplace(line, "\t", " ");
   return StringToTime(StringSubstr(line, 0, 16));
}

// Finds the last whole line, so that what a power cut left after it is written over. An empty file gives 0 twice.
bool FindLastBar(const string path, datetime &last, long &line_end)
{
   int file = FileOpen(path, FILE_READ | FILE_WRITE | FILE_BIN | SHARED);
   if(file == INVALID_HANDLE)
      return Say("Cannot open " + path + ". Close the program that holds it.");
   long size = (long)FileSize(file);
   long start = size > 1000 ? size - 1000 : 0;
   uchar bytes[];
   string lines[];
   string tail = "";
   int length = ArrayResize(bytes, (int)(size - start));
   if(length > 0 && FileSeek(file, start, SEEK_SET) && FileReadArray(file, bytes, 0, length) > 0)
      tail = CharArrayToString(bytes);
   FileClose(file);
   int count = StringSplit(tail + "?", '\n', lines);  // the last piece is never empty
   bool found = count >= 3 && IsAmount(lines[count - 2]);
   last = found ? LineTime(lines[count - 2]) : (datetime)0;
   line_end = found ? start + StringLen(tail) + 1 - StringLen(lines[count - 1]) : 0;
   return found || start == 0 || Say(path + " is damaged. Delete it, and it is written again.");
}

int MostBars()
{
   int most = TerminalInfoInteger(TERMINAL_MAXBARS) - 2;
   return HistoryBars < most ? HistoryBars : most;
}

// CopyRates gives what has loaded so far. So bars that do not reach back to `last` are waited for, while more come.
bool LoadBars(const datetime closed, const datetime last, MqlRates &bars[])
{
   int count = CopyRates(_Symbol, Period(), closed, MostBars(), bars);
   if(count < 1 || bars[count - 1].time != closed)
      return Say("Waiting for the chart's bars.");
   datetime first = (datetime)SeriesInfoInteger(_Symbol, Period(), SERIES_SERVER_FIRSTDATE);
   if(count >= MostBars() || bars[0].time <= last || bars[0].time <= first)
      return true;
   if(count != g_loaded)
      g_history_pause_end = Clock() + HISTORY_PAUSE;
   g_loaded = count;
   string share = IntegerToString(count) + " of " + IntegerToString(MostBars()) + " bars";
   if(Clock() < g_history_pause_end)
      return Say("Waiting for the history: " + share + " have loaded.");
   Note("The terminal has only " + share + ". Older ones are added if they come.");
   return true;
}

void AddOlderBars(const datetime closed)  // those that have loaded since the file was begun
{
   datetime start = (datetime)SeriesInfoInteger(_Symbol, Period(), SERIES_FIRSTDATE);
   if(g_history_start != 0 && start >= g_history_start)
      return;
   MqlRates bars[];
   string lines[];
   int count = CopyRates(_Symbol, Period(), closed, MostBars(), bars);
   if(count < 1 || !ReadLines(g_stem + ".csv", lines) || ArraySize(lines) < 2)
      return;
   datetime first = LineTime(lines[1]);
   if(bars[0].time < first)
   {
      string text = lines[0] + "\r\n";
      for(int i = 0; i < count && bars[i].time < first; i++)
         text += BarLine(bars[i]);
      for(int i = 1; i < ArraySize(lines) && IsAmount(lines[i]); i++)
         text += lines[i] + "\r\n";
      if(!Replace(g_stem + ".csv", text))
         return;
   }
   g_history_start = start;
}

// The account goes first and once a bar, so that a signal always finds the state that was there before its own order.
bool Export(const datetime closed, const Held &marked[], const string obstacle)
{
   if(g_written == closed)
      return true;
   datetime last = 0;
   long line_end = 0;
   if(!FindLastBar(g_stem + ".csv", last, line_end))
      return false;
   if(last > closed)
      return Say(g_stem + ".csv ends after the chart's last bar. Delete it, and it is written again.");
   if(last < closed)
   {
      MqlRates bars[];
      if(!LoadBars(closed, last, bars))
         return false;
      string text = last == 0 ? "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>\r\n" : "";
      for(int i = 0; i < ArraySize(bars); i++)
         if(bars[i].time > last)
            text += BarLine(bars[i]);
      if(!WriteAt(g_stem + ".jsonl", -1, AccountLine(closed, last == 0 ? closed : last, marked, obstacle))
         || !WriteAt(g_stem + ".csv", line_end, text))
         return false;
   }
   g_written = closed;
   return true;
}

void Publish()  // what it has to say, for the run's status.json
{
   string text = g_notes + g_hindrance + "\r\n";
   if(!g_testing && text != g_published && Replace(g_stem + ".notes", text))
      g_published = text;
}

void Release()
{
   if(g_files_lock != INVALID_HANDLE)
      FileClose(g_files_lock);
   if(g_magic_lock != INVALID_HANDLE)
      FileClose(g_magic_lock);
   g_files_lock = INVALID_HANDLE;
   g_magic_lock = INVALID_HANDLE;
   g_stem = "";
}

// Each account has its own folder. Two files, held open unshared, keep a second Advisor off the files and the position.
bool Claim()
{
   string name = _Symbol;
   string unfit = "\\/:*?\"<>|";
   for(int i = 0; i < StringLen(unfit); i++)
      StringReplace(name, StringSubstr(unfit, i, 1), "_");
   string prefix = "aceformer\\" + IntegerToString(AccountInfoInteger(ACCOUNT_LOGIN)) + "\\" + name + "_";
   if(g_stem == prefix + Timeframe())
      return true;
   Release();
   g_files_lock = FileOpen(prefix + Timeframe() + ".lock", FILE_WRITE | FILE_BIN | FILE_COMMON);
   g_magic_lock = FileOpen(prefix + IntegerToString(MagicNumber) + ".lock", FILE_WRITE | FILE_BIN | FILE_COMMON);
   if(g_files_lock == INVALID_HANDLE || g_magic_lock == INVALID_HANDLE)
   {
      Release();
      return Say("Another chart runs this symbol with the same time frame or magic number.");
   }
   g_stem = prefix + Timeframe();
   g_memory_path = prefix + IntegerToString(MagicNumber) + ".memory";
   Reset();
   Print("Its files are ", TerminalInfoString(TERMINAL_COMMONDATA_PATH), "\\Files\\", g_stem, ".*");
   return true;
}

//--- Events ----------------------------------------------------------------------------------------------------------

void Reset()  // for another account, chart or input
{
   g_written = 0;
   g_history_start = 0;
   g_loaded = 0;
   g_drawn = 0;
   g_deal_pause_end = 0;
   g_run_positions = "";
   g_order = "";
   g_dropped = "";
   g_notes = "";
   g_hindrance = "";
   g_published = "";
   ZeroMemory(g_wanted);
   Recall();
}

bool Online()  // an equity of 0 shows a break that no pass saw, as when the computer slept
{
   return TerminalInfoInteger(TERMINAL_CONNECTED) != 0 && AccountInfoInteger(ACCOUNT_LOGIN) != 0
          && AccountInfoDouble(ACCOUNT_EQUITY) != 0;
}

// Writes the bar that has closed, and reads its order. Says so if there is none to work on now.
bool Signalled(const Held &marked[], const string obstacle, datetime &opened)
{
   // A bar has closed when a later one has a tick. After a break, quotes come before the chart has caught up.
   datetime times[];
   if(CopyTime(_Symbol, Period(), 0, 2, times) != 2
      || (!g_testing && SeriesInfoInteger(_Symbol, Period(), SERIES_SYNCHRONIZED) == 0))
      return Say("Waiting for the chart's bars.");
   datetime closed = times[0];
   opened = times[1];
   if(!g_testing && !Export(closed, marked, obstacle))
      return false;
   if(!g_testing)
      AddOlderBars(closed);
   string why = g_testing ? ReadOrders(closed, opened) : ReadSignal(closed);
   if(obstacle != "")
      return Say(obstacle);
   if(Now() >= opened + (Period() == PERIOD_MN1 ? 31 * DAY : PeriodSeconds()))
      return Say("Waiting for the next bar's first tick.");
   return why == "" || Say(why);
}

void Work()
{
   Held marked[];
   Held own[];
   string obstacle = Obstacle(ReadPositions(marked));
   PickOwn(marked, own);
   datetime opened = 0;
   bool signalled = !Awaiting(own) && Signalled(marked, obstacle, opened);
   if(signalled)
   {
      Reconcile(marked, opened);
      PickOwn(marked, own);
   }
   MqlTick tick;
   if(obstacle != "" || !SymbolInfoTick(_Symbol, tick) || tick.bid <= 0 || tick.ask <= 0)
      return;
   datetime now = Now();
   if(NextTrading(now) > now)
   {
      if(signalled)
         Say(g_order + " Trading starts at " + TimeToString(NextTrading(now)) + ".");
      return;
   }
   bool staying = true;
   for(int i = 0; i < ArraySize(own); i++)
      staying = Protect(own[i], g_kept[KeptAt(own[i].identifier)], own, tick) && staying;
   if(staying && signalled)
   {
      g_hindrance = Trade(own, ArraySize(marked) > ArraySize(own), opened, tick);
      Say(g_hindrance == "" ? g_order : g_hindrance);
   }
}

void Pass()
{
   if(!g_testing && !Online())
   {
      g_sync_pause_end = Clock() + SYNC_PAUSE;
      Say("No connection to the broker, or no money in the account.");
      return;
   }
   if(!g_testing && (Clock() < g_sync_pause_end || !Claim()))
      return;
   Work();
   if(g_unsaved)
      Remember();
   Publish();
}

int OnInit()  // a change of chart or inputs comes here with the globals as they were
{
   g_testing = MQLInfoInteger(MQL_TESTER) != 0;
   g_status = "";
   g_note = "";
   g_stem = "";
   g_next_row = 0;
   if(MagicNumber < 1 || Deviation < 0 || HistoryBars < 1)
   {
      Say("Give a magic number and bars above zero, and a deviation of zero or more.");
      return INIT_PARAMETERS_INCORRECT;
   }
   if(g_testing)
   {
      Reset();
      return LoadOrders() ? INIT_SUCCEEDED : INIT_PARAMETERS_INCORRECT;
   }
   g_sync_pause_end = Clock() + SYNC_PAUSE;
   g_start_pause_end = Clock() + UNKNOWN_PAUSE;  // a request may have been on its way when the terminal stopped
   Say("Starting.");
   return EventSetMillisecondTimer(250) ? INIT_SUCCEEDED : INIT_FAILED;
}

void OnDeinit(const int reason)
{
   EventKillTimer();
   Release();
   ObjectsDeleteAll(0, DRAWING);
   Comment("");
}

void OnTick()
{
   Pass();
   if(g_testing)
      Pass();  // there is no timer, and an `open` after a close should not wait for another tick
}

void OnTimer()
{
   Pass();
}
