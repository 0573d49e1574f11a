from coldcast.engine.track_record import RECORD_WEEKS
from tests.planning.shop import Certain, Shop


def test_forecasts_are_scored_as_first_published():
    shop = Shop()
    shop.sell(range(14))
    shop.close(14).engine.take_forecasts(Certain())
    shop.sell([13], {15: 25})  # late, so the forecast is made again
    assert shop.engine.take_forecasts(Certain())["q50"][0] == 95
    assert shop.engine.view().errors().scored == 0
    shop.restart()
    shop.sell(range(14, 21), {12: 15})
    assert shop.close(21).engine.view().errors() == (105 - 70, 105 - 95, 105, 105 - (70 + 95) / 2, 70 - 105, 0, 1, 35)


def test_the_record_is_bounded():
    shop = Shop()
    shop.sell(range(0, 7 * 30, 7))
    for week in range(1, 31):
        shop.close(7 * week, balances=False).engine.take_forecasts(Certain())
    assert shop.engine.view().errors().actual == 10 * RECORD_WEEKS
