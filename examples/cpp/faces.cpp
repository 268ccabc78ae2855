// Finds and aligns the faces of a photo with the two graphs from `pifa export`, and prints a JSON
// line for each. docs/exporting.md says how to build it.
#include <onnxruntime_cxx_api.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

struct Image {
  int64_t height = 0, width = 0;
  std::vector<uint8_t> rgb;
};

// A binary PPM needs no library. Any RGB or RGBA pixels will do, row after row with no gaps.
Image read_ppm(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(path + ": cannot be opened");
  auto next_number = [&file] {
    for (std::string comment; (file >> std::ws).peek() == '#';) std::getline(file, comment);
    int number = 0;
    file >> number;
    return number;
  };
  const bool is_ppm = file.get() == 'P' && file.get() == '6';
  Image image;
  image.width = next_number();
  image.height = next_number();
  if (!is_ppm || next_number() != 255 || image.width < 1 || image.height < 1)
    throw std::runtime_error(path + ": is not a binary PPM of eight bits");
  file.ignore();
  image.rgb.assign(std::istreambuf_iterator<char>(file), {});
  if (int64_t(image.rgb.size()) / 3 < image.height * image.width)
    throw std::runtime_error(path + ": is cut short");
  return image;
}

void print_faces(const std::filesystem::path& folder, Image image) {
  Ort::Env environment;
  environment.DisableTelemetryEvents();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session detector(environment, (folder / "detector.onnx").c_str(), options);
  Ort::Session aligner(environment, (folder / "aligner.onnx").c_str(), options);

  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const std::array<int64_t, 3> shape{image.height, image.width, 3};
  float min_face = 40;
  std::vector<Ort::Value> inputs;
  inputs.push_back(
      Ort::Value::CreateTensor(memory, image.rgb.data(), image.rgb.size(), shape.data(), 3));
  inputs.push_back(Ort::Value::CreateTensor(memory, &min_face, 1, nullptr, 0));

  // The aligner takes the image and these three of the detector's outputs, under the same names.
  const std::array detector_inputs{"image", "min_face"};
  const std::array aligner_inputs{"image", "boxes", "rolls", "hints"};
  auto candidates = detector.Run(Ort::RunOptions{}, detector_inputs.data(), inputs.data(),
                                 inputs.size(), aligner_inputs.data() + 1, 3);
  inputs.pop_back();
  for (auto& value : candidates) inputs.push_back(std::move(value));

  const std::array wanted{"score", "box", "angles", "points"};
  const auto faces = aligner.Run(Ort::RunOptions{}, aligner_inputs.data(), inputs.data(),
                                 inputs.size(), wanted.data(), wanted.size());

  const size_t count = faces[0].GetTensorTypeAndShapeInfo().GetElementCount();
  for (size_t face = 0; face < count; face++) {
    for (size_t field = 0; field < wanted.size(); field++) {
      const size_t length = faces[field].GetTensorTypeAndShapeInfo().GetElementCount() / count;
      const float* values = faces[field].GetTensorData<float>() + face * length;
      std::cout << (field ? ", \"" : "{\"") << wanted[field] << "\": [";
      for (size_t i = 0; i < length; i++) std::cout << (i ? ", " : "") << values[i];
      std::cout << "]";
    }
    std::cout << "}\n";
  }
}

int main(int count, char** arguments) {
  try {
    if (count != 3) throw std::runtime_error("usage: faces MODEL_FOLDER PHOTO.ppm");
    print_faces(arguments[1], read_ppm(arguments[2]));
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
