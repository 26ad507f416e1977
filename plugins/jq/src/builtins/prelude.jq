# The builtins that are simplest in jq itself. `rewrite` does not see them, so none may use an update.

def _items: .[];
def env: $ENV;

def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: arrays, objects;
def scalars: select(type | . != "array" and . != "object");
def isfinite: type == "number" and (isinfinite | not);
def finites: select(isfinite);
def normals: select(isnormal);
def abs: if . < 0 then -. else . end;

def range($from; $to):
  if [$from, $to] | all(type == "number") then _range($from; $to; 1)
  else error("Range bounds must be numeric") end;
def range($to): range(0; $to);
def range($from; $to; $by): if $by == 0 then empty else _range($from; $to; $by) end;
def limit($count; f): if $count < 0 then f else _limit($count; f) end;
def nth($at): .[$at];
def nth($at; f):
  if $at < 0 then error("nth doesn't support negative indices") else first(skip($at; f)) end;

def paths: path(.[]? | ..);
def paths(f): path(.. | select(f)) | select(length > 0);
def del(f): delpaths([path(f)]);
def pick(f): . as $whole | reduce path(f) as $path (null; setpath($path; $whole | getpath($path)));
def map_values(f): _update(.[]; f);
def walk(f):
  def visit: if type == "object" then map_values(visit) elif type == "array" then map(visit) end | f;
  visit;

def to_entries: [keys_unsorted[] as $key | {$key, value: .[$key]}];
def from_entries:
  map({(.key // .Key // .name // .Name): (if has("value") then .value else .Value end)}) | add // {};
def with_entries(f): to_entries | map(f) | from_entries;
def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);

def sort: _sort(.);
def sort_by(f): _sort(map([f]));
def group_by(f): _group(map([f]));
def unique: _group(.) | map(.[0]);
def unique_by(f): group_by(f) | map(.[0]);
def min: _min(.);
def max: _max(.);
def min_by(f): _min(map([f]));
def max_by(f): _max(map([f]));
def reverse: [.[length - 1 - range(length)]];
def flatten($depth):
  def spread($left): .[] | if type == "array" and $left != 0 then spread($left - 1) end;
  if $depth < 0 then error("flatten depth must not be negative") else [spread($depth)] end;
def flatten: flatten(infinite);
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def combinations: if length == 0 then [] else .[0][] as $head | [$head] + (.[1:] | combinations) end;
def combinations($count): [range($count) as $_ | .] | combinations;

def indices($part):
  if type == "array" then .[$part | if type == "array" then . else [.] end]
  elif type == "string" and ($part | type) == "string" then _offsets($part)
  else .[$part] end;
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1:][0];

def IN(source; candidates): any(candidates as $one | source == $one; .);
def IN(candidates): IN(.; candidates);
def INDEX(rows; key): reduce rows as $row ({}; _assign(.[$row | key | tostring]; $row));
def INDEX(key): INDEX(.[]; key);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; f): JOIN($index; rows; key) | f;
def JOIN($index; key): [JOIN($index; .[]; key)];

def tostream:
  def events($path):
    if (type == "array" or type == "object") and length > 0
    then (keys_unsorted[] as $key | .[$key] | events($path + [$key])), [$path + keys_unsorted[-1:]]
    else [$path, .] end;
  events([]);
def fromstream(events):
  foreach events as $event ([null, false];
    (if .[1] then null else .[0] end) as $built
    | if ($event | length) == 2
      then [($built | setpath($event[0]; $event[1])), $event[0] == []]
      else [$built, ($event[0] | length) == 1] end;
    select(.[1])[0]);
def truncate_stream(events):
  . as $depth | null | events | select(.[0] | length > $depth) | setpath([0]; .[0][$depth:]);

# A pattern can come with its flags, in an array.
def _with_flags:
  if type == "string" then [., null] elif type == "array" and length > 0 then .
  else error("\(type) not a string or array") end;
def _named: [.captures[] | select(.name) | {(.name): .string}] | add // {};
def match($pattern; $flags): _match($pattern; $flags)[];
def match($pattern): ($pattern | _with_flags) as [$text, $flags] | match($text; $flags);
def test($pattern): ($pattern | _with_flags) as [$text, $flags] | test($text; $flags);
def capture($pattern; $flags): match($pattern; $flags) | _named;
def capture($pattern): match($pattern) | _named;
def scan($pattern; $flags):
  match($pattern; "g" + $flags) | if .captures == [] then .string else .captures | map(.string) end;
def scan($pattern): scan($pattern; null);
def split($pattern; $flags): _gaps($pattern; "g" + $flags);
def splits($pattern; $flags): split($pattern; $flags)[];
def splits($pattern): splits($pattern; null);
def sub($pattern; replacement; $flags):
  _gaps($pattern; $flags) as $gaps
  | [match($pattern; $flags) | _named | [replacement]] as $fillings
  | ($fillings | map(length) | max // 0) as $versions
  | if $versions == 0 then . else
      range($versions) as $version
      | [(range($fillings | length) as $at
          | $fillings[$at] | select(length > $version) | $gaps[$at] + .[$version]), $gaps[-1]]
      | add
    end;
def sub($pattern; replacement): sub($pattern; replacement; "");
def gsub($pattern; replacement; $flags): sub($pattern; replacement; $flags + "g");
def gsub($pattern; replacement): sub($pattern; replacement; "g");

def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;

def @text: tostring;
def @json: tojson;
def @csv: format("csv");
def @tsv: format("tsv");
def @sh: format("sh");
def @html: format("html");
def @uri: format("uri");
def @base64: format("base64");
def @base64d: format("base64d");

def debug(messages): (messages | debug | empty), .;
def halt_error: halt_error(5);
