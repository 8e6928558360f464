#include <libreyolo/c_api.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: detect MODEL IMAGE\n");
    return 2;
  }
  ly_model* model = NULL;
  ly_results* results = NULL;
  ly_predict_options options = LY_PREDICT_OPTIONS_INIT;
  options.conf = 0.3;
  ly_status status = ly_model_load(argv[1], NULL, &model);
  if (status == LY_OK) status = ly_predict_file(model, argv[2], &options, &results);
  if (status != LY_OK) fprintf(stderr, "%s\n", ly_last_error());
  for (size_t i = 0; i < ly_results_count(results); ++i)
    printf("%s %g\n", ly_results_name(results, i), ly_results_detection(results, i)->confidence);
  ly_results_free(results);
  ly_model_free(model);
  return status != LY_OK;
}
