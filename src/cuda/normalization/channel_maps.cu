/* From the sums of a batch normalization's channel to its map. */
#include "plans/normalization/channels.h"

FORMULA double load_or(const char *array, ty_int64 index, double otherwise, bool is_wide = false) {
  return !array    ? otherwise
         : is_wide ? ((const T *)array)[index]
                   : RESULT::read(((const RESULT::stored *)array)[index]);
}

FORMULA double first_of(const ty_channels &all, ty_int64 channel) {
  return all.is_training ? load_or(all.x, channel * all.area, 0)
                         : load_or(all.running_mean, channel, 0, all.has_wide_statistics);
}

FORMULA ty_channel_outcome outcome_for(const ty_channels &all, ty_int64 channel, ty_channel_sums sums, double first) {
  ty_moments running = {load_or(all.running_mean, channel, 0, all.has_wide_statistics),
                        load_or(all.running_variance, channel, 1, all.has_wide_statistics)};
  ty_channel_outcome outcome =
      ty_outcome_of(&all, channel, sums, first, running, load_or(all.weight, channel, 1, all.has_wide_parameters),
                    load_or(all.bias, channel, 0, all.has_wide_parameters));
  outcome.map = ty_halved_map(outcome.map, sizeof(T) == sizeof(double));
  return outcome;
}

/* A halved map, in the math dtype. */
struct channel_map {
  T mean, of_x, constant, scale;

  __device__ T operator()(T x) const { return fma(fma(x, (T)0.5, -mean), of_x, constant); }
};

FORMULA channel_map narrowed(ty_channel_map map) { return {(T)map.mean, (T)map.of_x, (T)map.constant, (T)map.scale}; }

/* For a plan that is known to need no sums, so that the compiler leaves out the rest. */
FORMULA channel_map running_map(ty_channels all, ty_int64 channel) {
  all.is_training = false, all.gradient = nullptr, all.rescales = nullptr;
  return narrowed(outcome_for(all, channel, {}, 0).map);
}

FORMULA void put(char *array, ty_int64 index, double value, bool is_wide) {
  if (is_wide)
    ((T *)array)[index] = (T)value;
  else
    ((RESULT::stored *)array)[index] = written(RESULT(), (T)value);
}

/* All of it but the map. */
FORMULA void store_outcome(const ty_channels &all, ty_int64 channel, const ty_channel_outcome &outcome) {
  if (all.is_training && all.running_mean) {
    put(all.running_mean, channel, outcome.running.mean, all.has_wide_statistics);
    put(all.running_variance, channel, outcome.running.variance, all.has_wide_statistics);
  }
  if (all.gradient) {
    put(all.weight_gradient, channel, outcome.weight_gradient, all.has_wide_parameters);
    put(all.bias_gradient, channel, outcome.bias_gradient, all.has_wide_parameters);
  }
}
