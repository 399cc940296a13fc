cmake_minimum_required(VERSION 3.20)
project(facade_parsing_ros C CXX)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)
include(cmake/ros_wheels.cmake)

file(GLOB messages RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES geometry_msgs std_msgs)

# rosidl has claimed this package's name, so ament_python_install_package cannot have it. Installing
# after rosidl keeps our __init__.py. The excluded files are those of an editable pip install.
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE PATTERN "msg" EXCLUDE PATTERN "*.so" EXCLUDE)
install(DIRECTORY facade_rcnn_core/ DESTINATION ${PYTHON_INSTALL_DIR}/facade_rcnn_core
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

# `ros2` runs on the system's Python, which lacks our dependencies, so executables name their own.
set(RUN_WITH ${Python3_EXECUTABLE} CACHE STRING "The Python that the executables run on")
foreach(name mapper_node parser_node play replay robotcar_to_bag)
  file(CONFIGURE OUTPUT executables/${name} @ONLY
    CONTENT "#!/bin/sh\nexec \"@RUN_WITH@\" -m @PROJECT_NAME@.@name@ \"$@\"\n")
  install(PROGRAMS ${PROJECT_BINARY_DIR}/executables/${name} DESTINATION lib/${PROJECT_NAME})
endforeach()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
