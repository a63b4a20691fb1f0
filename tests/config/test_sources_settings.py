import pytest

from askwhen.config.load import load_config
from askwhen.errors import InputError

SHEET_SOURCE = '{topic: "z/{device}", format: zigbee2mqtt, devices: d.csv, sensors: {motion: occupancy, door: contact}}'


def load(tmp_path, source, sheet=None):
    if sheet is not None:
        (tmp_path / "d.csv").write_bytes(sheet)
    (tmp_path / "site.yaml").write_text(f"models:\n  room: {{preset: room_occupancy}}\nsources:\n  - {source}\n")
    return load_config(tmp_path / "site.yaml")


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("{topic: a, entity: e, format: zigbee2mqt, sensors: {door: x}}", "did you mean zigbee2mqtt"),
        ("{topic: a, entity: e, model: rom, sensors: {door: x}}", "did you mean room"),
        ("{topic: a, entity: e, sensors: {dor: x}}", "did you mean door"),
        ("{topic: a, sensors: {door: x}}", "add `entity`"),
        ("{topic: 'a/{entity}', entity: e, sensors: {door: x}}", "already names the entity"),
        ("{topic: 'a/{room}', entity: e, sensors: {door: x}}", "may hold {entity} once"),
        ("{topic: 'a/{device}', sensors: {door: x}}", "together with `devices`"),
        ("{topic: 'a/#/b', entity: e, sensors: {door: x}}", "whole last level"),
        ("{topic: '#', entity: e, sensors: {door: x}}", "daemon's own topics"),
        ("{topic: '$share/g/a', entity: e, sensors: {door: x}}", "shared subscription"),
        ("{topic: a, entity: /e, format: esphome, sensors: {door: x}}", "bare payload has no fields"),
        ("{topic: a, entity: e, sensors: {motion: {field: x, map: {8: moving}}}}", "use one of off, on"),
        (SHEET_SOURCE, "d.csv: No such file"),
    ],
)
def test_a_wrong_source_names_its_line_and_the_fix(tmp_path, source, advice):
    with pytest.raises(InputError, match=r"site\.yaml\D+4") as error:
        load(tmp_path, source)
    assert advice in str(error.value)


@pytest.mark.parametrize(
    "sheet",
    [
        "device,entity,sensor\nPIR 1,küche,motion\n1st/Door,dock,door\n",
        "\ufeffDevice;Entity;Sensor\r\nPIR 1;küche;Motion\r\n;;\r\n1st/Door;dock;door\r\n",
        'Sensors, north wing\n\nNotes\t ENTITY \tdevice\tsensor\n"a\nb"\tküche\tPIR 1\tmotion\n\tdock\t1st/Door\tdoor',
        'sep=,\ndevice, entity, sensor,\n"PIR 1", "küche", motion\n1st/Door,dock,door\n1st/Door,dock,door\n',
    ],
)
def test_a_spreadsheet_reads_the_same_however_it_was_saved(tmp_path, sheet):
    sources = load(tmp_path, SHEET_SOURCE, sheet.encode()).sources
    rows = [(each.topic.text, each.entity, [reading.sensor.name for reading in each.readings]) for each in sources]
    assert rows == [("z/PIR 1", "küche", ["motion"]), ("z/1st/Door", "dock", ["door"])]


@pytest.mark.parametrize(
    ("sheet", "advice"),
    [
        (b"name,room\na,b\n", "the columns device and entity"),
        (b"device,entity\na,b\nc,\n", "line 3: the entity is empty"),
        (b"device,entity,sensor\na,b,smoke\n", "line 2: the sensor 'smoke' is not one of motion, door"),
        (b"device,entity,Entity\na,b,c\n", "two columns are called entity"),
        (b"device,entity\n#,b\n", "cannot hold the + or #"),
        ("device,entity\na,küche\n".encode("cp1252"), "save it as CSV UTF-8"),
    ],
)
def test_a_wrong_spreadsheet_says_what_to_change(tmp_path, sheet, advice):
    with pytest.raises(InputError) as error:
        load(tmp_path, SHEET_SOURCE, sheet)
    assert advice in str(error.value)
